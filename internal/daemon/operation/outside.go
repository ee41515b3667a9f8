package operation

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/private"
	"clawrun/internal/format/shadow"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/outside"
	"clawrun/internal/policy/secret"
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

// privateLayer returns the layer over home that the command sees, or nil. An agent and its start-up script
// have a login or a real directory within reach, so they must not run what commands have left there.
func (c *Confinement) privateLayer() *private.Layer {
	home := c.lease.Home()
	if home == "" || c.Request.Agent != nil || c.Request.OwnDir != "" || c.Plan.Profile.Filesystem.Outside != profiles.Hold {
		return nil
	}
	return c.service.Private.Of(private.Owner{Workspace: c.Request.Workspace, Profile: c.Plan.Profile.Name, Home: home})
}

func (c *Confinement) withheld() *shadow.Withheld {
	hidden, redacted := c.lease.Withheld()
	return &shadow.Withheld{Hidden: hidden, Redacted: redacted}
}

// showHome gives the command its private layer and, if it is staged, layers of its own for its writes there.
func (c *execution) showHome(writable bool) {
	layer := c.privateLayer()
	if layer == nil {
		return
	}
	if err := c.refresh(layer); err != nil {
		slog.Warn("a command may see an outdated copy in home", "error", err)
	}
	home := layer.Shown()
	if writable {
		home.Scratch = c.service.Private.Scratch()
	}
	if err := c.lease.SetHome(home); err != nil {
		slog.Warn("home stays read-only for a command", "error", err)
	}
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

// heldOutside reports whether the collected changes touch the user's visible files, which holds the whole command.
func (s *staged) heldOutside() bool {
	if len(s.home.Visible) == 0 {
		return false
	}
	near := pathsAround(s.home.Visible)
	return anyEffect(s.stage.Outside().Effects(), func(effect snapshot.Effect) bool { return near(effect.Path) || effect.From != "" && near(effect.From) })
}

// nameOutside returns the first few of the places that changes outside the workspace lie in.
func (s *staged) nameOutside(changes snapshot.ChangeSet) string {
	const most = 3
	var names []string
	count := 0
	for effect := range changes.Outline() {
		if count++; count <= most {
			names = append(names, fmt.Sprintf("%q", secret.Mask("~"+strings.TrimPrefix(effect.Path, s.lease.Home()))))
		}
	}
	if count > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), count-most)
	}
	return strings.Join(names, ", ")
}

// splitSettings makes the changes to the user's settings an operation of their own. Later commands see them meanwhile.
func (s *staged) splitSettings() error {
	changes := s.stage.Outside()
	if changes.Empty() {
		return nil
	}
	what, id := s.nameOutside(changes), api.NewID()
	state, reason, waiting := snapshot.StateHeld, "it changes "+what+", outside the workspace", id
	for op, earlier := range s.judge.holdsHere(isHeldPart) {
		if sameEffects(earlier.Effects(), changes.Effects()) {
			state, reason, waiting = snapshot.StateDiscarded, sameChangeAs(op.ID), op.ID
			break
		}
	}
	note := fmt.Sprintf("held the change to %[2]s as %[1]s; later commands see it, but the real file is unchanged until the user approves it: they can see "+howToDecide, waiting, what)
	if s.Plan.Profile.Policy.Unattended {
		state, note = snapshot.StateDiscarded, fmt.Sprintf("only later commands see the change to %s, since this profile has nobody to approve it; `clawrun diff %s` shows it", what, id)
	}
	held, err := s.stage.SplitOutside(id, state, reason)
	if err == nil {
		s.keepSettings(held)
		s.notices.tell(note)
	}
	return err
}

// holdOutside holds all of a command's changes, because some are outside the workspace.
func (s *staged) holdOutside(changes judged) error {
	why := "it changes " + s.sumUpOutside(s.stage.Outside()) + ", outside the workspace"
	if len(changes.guard.findings) > 0 {
		why += ", and its change to " + changes.guard.name(1) + " would take effect outside the sandbox"
	}
	if approval.Holds(changes.verdict) {
		why += ", and " + secret.Mask(changes.finding.String())
	}
	if changes.conflict != nil {
		why += ", and " + changes.conflict.Error()
	}
	remedy := "nothing is lost and nothing needs to run again; tell the user, who can see " + howToDecide + s.offerToRemember()
	return s.endWhole(s.judge.heldFor(changes.guard, s.stage.ID(), s.judge.current.Command, why, remedy))
}
