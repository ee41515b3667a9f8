package operation

import (
	"errors"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// movedIntoCaches returns where the command has put files of the user's in caches and prefixes.
func (s *staged) movedIntoCaches() (targets []string) {
	if s.caches == nil || len(s.lease.HomeLayers()) == 0 {
		return nil
	}
	home := s.lease.Home()
	for target, source := range s.process.Moves() {
		_, fromCache := s.caches.Holding(source)
		isUsers := safefs.WithinAny(source, s.Plan.Sandbox.Files.Roots) || !fromCache && !strings.HasPrefix(source, home+"/.")
		if isUsers && safefs.FileType(source) != 0 && s.caches.Has(target) {
			targets = append(targets, target)
		}
	}
	return targets
}

// settingsInCaches returns the files in caches that the command has changed, and that it names or the profile lists as settings.
func (s *staged) settingsInCaches() []string {
	if s.caches == nil || len(s.lease.HomeLayers()) == 0 {
		return nil
	}
	mentions := func(layer reach.CacheLayer) bool {
		name := path.Base(layer.Root)
		return name[0] == '.' && strings.Contains(s.judge.current.Command, name) || safefs.Within(s.Request.Command.Dir, layer.Root)
	}
	if !s.caches.wroteNearTop.Load() && !slices.ContainsFunc(s.caches.Layers, mentions) {
		return nil
	}
	rules := s.homeRules()
	mere := profiles.Places{Home: rules.Home, Getenv: s.Request.Trusted().Getenv}.Expand([]string{profiles.PrivateCache})
	return slices.DeleteFunc(s.caches.Settings(slices.Concat(rules.Settings, rules.Named)), func(name string) bool {
		return !safefs.Within(name, rules.Home) || safefs.WithinAny(name, mere) || safefs.MatchesAbove(rules.Hidden, name)
	})
}

func (w *cacheWatch) isCopied(name string) bool {
	at, copied := w.copied[name]
	return copied && at.Equal(w.LastChange(name))
}

// takeFromCaches adds both kinds to the command's writes to home, as if no cache had been mounted there.
func (s *staged) takeFromCaches() (err error) {
	moved := slices.DeleteFunc(s.movedIntoCaches(), s.caches.isCopied)
	settings := slices.DeleteFunc(s.settingsInCaches(), func(name string) bool { return safefs.WithinAny(name, moved) || s.caches.isCopied(name) })
	for _, name := range slices.Concat(moved, settings) {
		var holder reach.HomeLayer
		for _, layer := range s.lease.HomeLayers() {
			if safefs.Within(name, layer.Root) {
				holder = layer
			}
		}
		s.caches.copied[name] = s.caches.LastChange(name)
		err = errors.Join(err, s.caches.Copy(name, holder.Root, holder.Upper))
	}
	s.home.Visible, s.home.Settings = append(s.home.Visible, moved...), append(s.home.Settings, settings...)
	return err
}
