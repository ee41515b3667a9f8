package operation

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/private"
	"clawrun/internal/policy/outside"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// homeWrites is what a staged command has written to home, outside its roots.
type homeWrites struct {
	outside.Sorted
	sources  []*private.Source
	settings snapshot.Settings
	// overtaken means that another command changed one of those settings while this one ran.
	overtaken bool
}

func outsideOf(layer reach.HomeLayer) snapshot.Outside {
	return snapshot.Outside{Root: layer.Root, Upper: layer.Upper, Hidden: slices.Concat(layer.Hidden, layer.Redacted), Imitated: layer.Imitated}
}

func (s *staged) homeRules() outside.Rules {
	wanted, view := s.Plan.Profile.Filesystem, s.Plan.Sandbox.Files
	places := profiles.Places{Home: view.Home, Getenv: s.Request.Trusted().Getenv}
	rules := outside.Rules{Home: s.lease.Home(), Disposable: wanted.Disposable, Moves: s.process.Moves()}
	for _, dir := range places.Expand([]string{"~/.config", "~/.cache", "~/.local/share", "~/.local/state"}) {
		if found := safefs.Resolve(dir, safefs.FileType); found.Path != rules.Home && safefs.Within(found.Path, rules.Home) && !found.Through(view.Roots) {
			rules.ToolDirs = append(rules.ToolDirs, found.Path)
		}
	}
	for _, pattern := range slices.Concat(places.Expand(wanted.Settings), view.Redacted) {
		rules.Settings = append(rules.Settings, outside.Resolve(pattern))
	}
	for _, layer := range s.lease.HomeLayers() {
		for _, pattern := range layer.Hidden {
			rules.Hidden = append(rules.Hidden, path.Join(layer.Root, pattern))
		}
	}
	maps.DeleteFunc(rules.Moves, func(_, source string) bool { return safefs.FileType(source) == 0 })
	rules.Named = rules.NamedBy(outside.Command{Line: s.judge.current.Command, Text: s.text, Dir: s.Request.Command.Dir, Getenv: s.Plan.Command.Getenv})
	rules.FollowLinks()
	return rules
}

func (s *staged) sortHome() (sorted outside.Sorted, err error) {
	if !s.lease.WroteHome() {
		return sorted, nil
	}
	rules := s.homeRules()
	for _, layer := range s.lease.HomeLayers() {
		err = errors.Join(err, rules.Sort(&sorted, layer.Root, layer.Upper))
	}
	return sorted, err
}

// takeHome gives the stage the writes to home that need approval, and the private layer the others.
func (s *staged) takeHome() (err error) {
	if s.home.Sorted, err = s.sortHome(); err != nil {
		return err
	} else if err = s.takeFromCaches(); err != nil {
		return err
	}
	held := slices.Concat(s.home.Visible, s.home.Settings)
	if len(s.home.Visible) > 0 {
		held, s.home.Removals = append(held, s.home.Removals...), nil
	}
	s.keepPrivate(slices.Concat(s.home.Private, s.home.Removals), false)
	if s.tellOfHidden(); len(held) == 0 {
		return nil
	}
	wanted := pathsAround(held)
	s.noteSettings(wanted)
	for _, layer := range s.lease.HomeLayers() {
		if entries, _ := os.ReadDir(layer.Upper); len(entries) > 0 || slices.Contains(held, layer.Root) {
			err = errors.Join(err, s.stage.TakeOutside(s.withStandIns(layer), func(name string) bool { return wanted(path.Join(layer.Root, name)) }))
		}
	}
	return err
}

// pathsAround returns a test for the paths at, below and above the given ones.
func pathsAround(tops []string) func(absolute string) bool {
	isTop := map[string]bool{}
	for _, top := range tops {
		isTop[top] = true
		for dir := path.Dir(top); dir != "/"; dir = path.Dir(dir) {
			if _, listed := isTop[dir]; !listed {
				isTop[dir] = false
			}
		}
	}
	return func(absolute string) bool {
		_, found := isTop[absolute]
		for ; !found && absolute != "/"; absolute = path.Dir(absolute) {
			found = isTop[absolute]
		}
		return found
	}
}

func (s *staged) keepPrivate(paths []string, copies bool) {
	if len(paths) == 0 || s.Request.DryRun {
		return
	}
	for _, layer := range s.lease.HomeLayers()[len(s.home.sources):] {
		s.home.sources = append(s.home.sources, &private.Source{Root: layer.Root, Upper: layer.Upper, Started: s.started, Withheld: s.withheld()})
	}
	for _, source := range s.home.sources {
		if err := s.privateLayer().Keep(source, paths, copies); err != nil {
			s.notices.tellOnce(fmt.Sprintf("later commands will miss some of what this one wrote to dot-paths in home (%v)", err))
		}
	}
}
