package operation

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/private"
	"clawrun/internal/policy/dotfile"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// SettingsChanged returns the paths of the settings that an operation changes.
func (s *Service) SettingsChanged(op snapshot.Operation) (paths []string) {
	if op.Settings == nil {
		return nil
	}
	changes, _ := s.Store.Changes(op.ID) // What cannot be read has no paths.
	for effect := range changes.Effects() {
		for _, name := range []string{effect.From, effect.Path} {
			if safefs.WithinAny(name, op.Settings.Paths) {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

func ownerOf(op snapshot.Operation) private.Owner {
	return private.Owner{Workspace: op.Workspace, Profile: op.Profile, Home: op.Settings.Home}
}

// ShowSettings has later commands see the real files at these paths with the changes that are still held, after op has changed either.
func (s *Service) ShowSettings(op snapshot.Operation, paths []string) (err error) {
	if op.Settings == nil || len(paths) == 0 {
		return nil
	}
	s.showingSettings.Lock()
	defer s.showingSettings.Unlock()
	holds := map[private.Owner][]snapshot.Operation{}
	if op.Kind != snapshot.KindRollback {
		holds[ownerOf(op)] = nil
		if len(op.Settings.Cached) > 0 {
			err = s.Sandbox.ForgetCached(s.Sandbox.CachesOf(op.Workspace, op.Profile), op.Settings.Cached)
		}
	}
	for _, held := range slices.Backward(s.Store.Held()) {
		if isHeldPart(held) && held.Settings != nil && slices.ContainsFunc(paths, func(name string) bool { return safefs.WithinAny(name, held.Settings.Paths) }) {
			holds[ownerOf(held)] = append(holds[ownerOf(held)], held)
		}
	}
	for owner, held := range holds {
		layer := s.Private.Of(owner)
		err = errors.Join(err, layer.Forget(paths), forgetEmptied(layer, owner.Home, paths), s.showHeld(owner, held, paths))
	}
	return err
}

// forgetEmptied drops the directories that were in the layer only to hold the paths.
func forgetEmptied(layer *private.Layer, home string, paths []string) (err error) {
	kept := layer.Shown().Kept
	for _, name := range paths {
		for dir := path.Dir(name); kept != "" && dir != home && safefs.Within(dir, home) && safefs.FileType(dir) == 0; dir = path.Dir(dir) {
			if entries, failure := os.ReadDir(kept + dir[len(home):]); failure == nil && len(entries) == 0 {
				err = errors.Join(err, layer.Forget([]string{dir}))
			}
		}
	}
	return err
}

// shownEntry is what held changes leave at a path: a file, or else the version, which may be nothing.
type shownEntry struct {
	file    snapshot.StandIn
	version snapshot.Version
}

// showHeld applies the holds, oldest first, to the paths as commands would see them, and keeps the result in the owner's layer.
func (s *Service) showHeld(owner private.Owner, holds []snapshot.Operation, paths []string) error {
	wanted, shown := pathsAround(paths), map[string]shownEntry{}
	for _, op := range holds {
		changes, err := s.Store.Changes(op.ID)
		if err != nil {
			return err
		}
		for effect := range changes.Effects() {
			if !wanted(effect.Path) || effect.Kind == snapshot.Renamed || safefs.WithinAny(effect.Path, op.Settings.Cached) {
				continue
			}
			present, known := shown[effect.Path]
			if !known {
				present.file = asShown(effect.Path, op.Settings)
			}
			if next, applies := present.after(effect); applies {
				shown[effect.Path] = next
			}
		}
	}
	if len(shown) == 0 {
		return nil
	}
	upper, err := os.MkdirTemp(s.Private.Scratch(), "")
	if err != nil {
		return err
	}
	defer func() { _ = safefs.RemoveTree(upper) }() // The next daemon removes what is left.
	names := slices.Sorted(maps.Keys(shown))
	for _, name := range names {
		if dir := path.Dir(name); !slices.ContainsFunc(names, func(other string) bool { return safefs.Within(dir, other) }) {
			err = errors.Join(err, shown[name].write(upper, owner.Home, name))
		}
	}
	return errors.Join(err, s.Private.Of(owner).Keep(&private.Source{Root: owner.Home, Upper: upper, Started: time.Now()}, names, true))
}

// asShown returns the real file as a view shows it.
func asShown(absolute string, settings *snapshot.Settings) snapshot.StandIn {
	file, _ := readSmallFile(path.Split(absolute))
	if safefs.MatchesAbove(settings.Redacted, absolute) {
		file.Content = secret.Redact(file.Content)
	}
	if lines, appended := settings.Appended[absolute]; appended {
		file.Content = append(file.Content, "\n"+lines...)
	}
	return file
}

// after returns the entry with a held change. One that could not be approved now does not apply.
func (e shownEntry) after(effect snapshot.Effect) (next shownEntry, applies bool) {
	if effect.Kind == snapshot.Metadata {
		e.file.Mode = effect.After.Mode() &^ unix.S_IFMT
		return e, e.file.Content != nil
	}
	seen, readable := contentOf(effect.Before)
	wanted, isSmall := contentOf(effect.After)
	if !readable || !isSmall || wanted.Mode == 0 {
		return shownEntry{version: effect.After}, true
	} else if bytes.Equal(seen.Content, e.file.Content) {
		return shownEntry{file: wanted}, true
	}
	wanted.Content, applies = dotfile.Merge(effect.Path, seen.Content, e.file.Content, wanted.Content)
	return shownEntry{file: wanted}, applies
}

// write puts the entry into a new upper directory over home, below directories that have the modes of the real ones.
func (e shownEntry) write(upper, home, absolute string) error {
	name := upper + absolute[len(home):]
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil { //nolint:gosec // Commands see these directories as their own.
		return err
	}
	for dir := path.Dir(absolute); dir != home; dir = path.Dir(dir) {
		if hosts, err := safefs.Lstat(dir); err == nil {
			_ = unix.Chmod(upper+dir[len(home):], hosts.Mode&^unix.S_IFMT) // The mode is only for show.
		}
	}
	mode := cmp.Or(e.file.Mode, e.version.Mode()&^unix.S_IFMT)
	switch kind := e.version.Mode() & unix.S_IFMT; {
	case e.file.Mode != 0:
		return errors.Join(os.WriteFile(name, e.file.Content, 0o600), unix.Chmod(name, mode))
	case kind == unix.S_IFLNK:
		return os.Symlink(e.version.Target(), name)
	case kind == unix.S_IFDIR:
		return os.Mkdir(name, fs.FileMode(mode).Perm())
	case kind == unix.S_IFREG:
		file, err := os.Create(name)
		if err != nil {
			return err
		}
		return errors.Join(e.version.Copy(file), file.Close(), unix.Chmod(name, mode))
	}
	return unix.Mknod(name, unix.S_IFCHR, 0) // This is a whiteout.
}

// keepSettings lets later commands see the changes to settings, beside those of the commands that ended while this one ran.
func (s *staged) keepSettings(held snapshot.Operation) {
	s.keepPrivate(s.home.Settings, true)
	if !s.home.overtaken {
		return
	}
	if err := s.service.ShowSettings(held, s.service.SettingsChanged(held)); err != nil {
		s.notices.tellOnce("later commands may miss some of the held changes to settings (" + err.Error() + ")")
	}
}

// refresh drops the layer's stale copies. Where the user has edited a setting, its held changes are shown again on top of that.
func (c *Confinement) refresh(layer *private.Layer) error {
	version := layer.Shown().Version
	err := layer.Refresh(*c.withheld())
	if layer.Shown().Version == version {
		return err
	}
	for _, op := range c.service.Store.Held() {
		if isHeldPart(op) && op.Settings != nil && len(op.Settings.Cached) == 0 && c.service.Private.Of(ownerOf(op)) == layer {
			err = errors.Join(err, c.service.ShowSettings(op, c.service.SettingsChanged(op)))
		}
	}
	return err
}
