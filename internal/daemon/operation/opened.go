package operation

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/outside"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// admitOpened lets the changes outside the roots be committed if they all lie in directories that approvals have opened.
func (s *staged) admitOpened() bool {
	opened, changes := s.service.Planner.Opened(s.Request, s.Plan.Profile.Filesystem), s.stage.Outside()
	admitted := len(opened) > 0 && !changes.Empty() && !anyEffect(changes.Effects(), func(effect snapshot.Effect) bool {
		return !safefs.WithinAny(effect.Path, opened) || effect.From != "" && !safefs.WithinAny(effect.From, opened)
	})
	s.stage.AdmitOutside(admitted)
	return admitted
}

// namesVisibleChange reports whether the text names one of the user's files to change, which only a staged command can.
func (c *execution) namesVisibleChange() bool {
	command := outside.Command{Text: c.text, Dir: c.Request.Command.Dir, Getenv: c.Plan.Command.Getenv}
	return c.privateLayer() != nil && command.ChangesVisible(c.lease.Home(), c.Plan.Sandbox.Files.Roots)
}

// Sight returns a function that reports whether a command could read a path as it is: one within its reach, or in home and not withheld.
func (c *Confinement) Sight() func(absolute string) bool {
	reaches, view, obstacles := c.Reach(), c.Plan.Sandbox.Files, c.Obstacles()
	withheld := slices.Concat(obstacles.Hidden, obstacles.Redacted, obstacles.Sealed, c.hidden())
	for _, pattern := range slices.Concat(view.Hidden, view.Redacted) {
		withheld = append(withheld, pattern, outside.Resolve(pattern), safefs.Resolve(pattern, safefs.FileType).Path)
	}
	slices.Sort(withheld)
	withheld = slices.Compact(withheld)
	home := c.lease.Home()
	holds := home != "" && c.Plan.Profile.Filesystem.Outside == profiles.Hold
	return func(absolute string) bool {
		return reaches(absolute) || holds && safefs.Within(absolute, home) && !safefs.MatchesAbove(withheld, absolute)
	}
}

// sumUpOutside names what changes outside the workspace lie in: a few paths, or else their directories with what happens there.
func (s *staged) sumUpOutside(changes snapshot.ChangeSet) string {
	const most = 3
	type place struct {
		common string
		counts map[snapshot.EffectKind]int
		total  int
	}
	home := s.lease.Home()
	var places []*place
	byTop, total := map[string]*place{}, 0
	for effect := range changes.Outline() {
		top, _, _ := strings.Cut(strings.TrimPrefix(effect.Path, home+"/"), "/")
		if byTop[top] == nil {
			byTop[top] = &place{common: effect.Path, counts: map[snapshot.EffectKind]int{}}
			places = append(places, byTop[top])
		}
		p := byTop[top]
		for !safefs.Within(effect.Path, p.common) {
			p.common = path.Dir(p.common)
		}
		p.counts[effect.Kind]++
		p.total++
		total++
	}
	if total <= most {
		return s.nameOutside(changes)
	}
	if len(places) > most {
		slices.SortStableFunc(places, func(a, b *place) int { return b.total - a.total })
	}
	var names []string
	for _, p := range places[:min(len(places), most)] {
		name := fmt.Sprintf("%q", secret.Mask("~"+strings.TrimPrefix(p.common, home)))
		if total -= p.total; p.total > 1 {
			c := p.counts
			name += fmt.Sprintf(" (%v)", api.Summary{
				Added: c[snapshot.Added], Modified: c[snapshot.Modified], Deleted: c[snapshot.Deleted], Renamed: c[snapshot.Renamed], Metadata: c[snapshot.Metadata],
			})
		}
		names = append(names, name)
	}
	if total > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total)
	}
	return strings.Join(names, ", ")
}

// offerToRemember returns the clause that names `approve --always`, unless every change lies directly in home or in a dot-path.
func (s *staged) offerToRemember() string {
	home := s.lease.Home()
	if b := s.Plan.Bounds; b != nil && (b.Enforces || b.Writable.Set || slices.Contains(b.Forbidden, api.GrantPath)) {
		return ""
	}
	if !anyEffect(s.stage.Outside().Effects(), func(effect snapshot.Effect) bool {
		return path.Dir(effect.Path) != home && !strings.HasPrefix(effect.Path, home+"/.")
	}) {
		return ""
	}
	return "; with `approve --always`, later changes there need no approval"
}

// removedWorktrees returns the worktrees outside the roots that the command removes or moves, and which so need their git directories no longer.
func (s *staged) removedWorktrees() (tops []string) {
	for effect := range s.stage.Outside().Effects() {
		if path.Base(effect.From) == ".git" {
			tops = append(tops, path.Dir(effect.From))
		} else if effect.Kind == snapshot.Deleted && path.Base(effect.Path) == ".git" {
			tops = append(tops, path.Dir(effect.Path))
		}
	}
	return tops
}
