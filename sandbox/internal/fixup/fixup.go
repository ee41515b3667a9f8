// Package fixup makes an overlay behave as a plain filesystem would. It works
// through the command's own view, just before a call that the overlay would get wrong.
package fixup

import (
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/internal/thread"
)

// Overlay is one of a command's overlays. It is safe for concurrent use.
type Overlay struct {
	Root, Upper string
	// Redirects means that the overlay can rename a directory of its lower layer.
	Redirects bool
	// Mounts are the paths below Root that belong to other mounts.
	Mounts []string
	// Vast means that it is too large to search for a file's other names.
	Vast bool

	mu    sync.Mutex
	links map[uint64][]string
}

// Prepare runs before an access whose paths lie in the overlay. view is the
// command's root. An error becomes the result of the system call.
func (o *Overlay) Prepare(view int, call *supervisor.Call, a supervisor.Access) error {
	if safefs.WithinAny(a.Target.Path, o.Mounts) || a.Source.Path != "" && safefs.WithinAny(a.Source.Path, o.Mounts) {
		return nil
	}
	// mv would answer EXDEV by copying what is mounted below the directory, and then emptying it.
	if a.Kind == supervisor.Move && safefs.Within(a.Source.Path, o.Root) && slices.ContainsFunc(o.Mounts, func(point string) bool { return safefs.Within(point, a.Source.Path) }) {
		return unix.EBUSY
	}
	// A local clone dies if an object's new name has another inode number, but copies the objects if it cannot link them.
	if a.Kind == supervisor.Link && strings.Contains(a.Source.Path, "/objects/") && safefs.Within(a.Source.Path, o.Root) &&
		(!o.Redirects || a.Source.Stat.Nlink > 1) && !o.isInUpper(a.Source) && call.Program() == "git" {
		return unix.EXDEV
	}
	if a.Kind == supervisor.Link && !o.Redirects && a.Source.Type() != unix.S_IFDIR && a.Source.Stat.Nlink == 1 && a.Target.Type() == 0 && !a.Target.Slash &&
		safefs.Within(a.Source.Path, o.Root) && safefs.Within(a.Target.Path, o.Root) {
		return o.link(view, a)
	}
	places := []supervisor.Place{a.Target}
	switch {
	case a.Kind == supervisor.Move && a.Flags&unix.RENAME_EXCHANGE != 0:
		places = append(places, a.Source)
	case a.Kind == supervisor.Move, a.Kind == supervisor.Link:
		places[0] = a.Source
	case a.Kind != supervisor.Write && a.Kind != supervisor.Adjust:
		return nil
	}
	movesDir := func(place supervisor.Place) bool { return a.Kind == supervisor.Move && place.Type() == unix.S_IFDIR }
	linked := func(place supervisor.Place) bool { return place.Type() != unix.S_IFDIR && place.Stat.Nlink > 1 }
	places = slices.DeleteFunc(places, func(place supervisor.Place) bool {
		return place.Path == o.Root || !safefs.Within(place.Path, o.Root) || !movesDir(place) && !linked(place)
	})
	if len(places) == 0 {
		return nil
	}
	root, err := safefs.OpenIn(view, o.Root)
	if err != nil {
		return nil //nolint:nilerr // The system call proceeds without a fix-up.
	}
	defer root.Close()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, place := range places {
		if !movesDir(place) {
			o.copyUpTogether(root, o.relative(place.Path), place.Stat.Ino)
			continue
		}
		defer func() { o.links = nil }()
		if !o.Redirects {
			if err := o.makeMovable(view, root, o.relative(place.Path), a); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Overlay) relative(absolute string) string { return path.Clean("./" + absolute[len(o.Root):]) }

// isInUpper reports whether a file shows the inode number that it has in the upper layer.
func (o *Overlay) isInUpper(place supervisor.Place) bool {
	upper, err := safefs.Lstat(path.Join(o.Upper, o.relative(place.Path)))
	return err == nil && upper.Ino == place.Stat.Ino
}

// copyUpTogether copies a file up with all its names. The overlay would copy the
// one name, and part it from the rest.
func (o *Overlay) copyUpTogether(root *safefs.Dir, name string, inode uint64) {
	if o.Vast || safefs.FileType(path.Join(o.Upper, name)) != 0 {
		return
	}
	if o.links == nil {
		o.links = root.LinkedFiles()
	}
	dir, err := root.OpenDir(path.Dir(name))
	if err != nil {
		return
	}
	defer dir.Close()
	for _, other := range root.Having(inode, o.links[inode]) {
		if other != name {
			_ = root.Relink(other, dir, path.Base(name)) // If the file cannot be copied up, the command's own call fails too.
		}
	}
}

// link gives a file its second name. Without root, an overlay shows the first
// name of a lower file with its old inode number, until that is linked anew too.
func (o *Overlay) link(view int, a supervisor.Access) error {
	if o.isInUpper(a.Source) {
		return nil
	}
	from, err := safefs.OpenIn(view, path.Dir(a.Source.Path))
	if err != nil {
		return nil //nolint:nilerr // The system call proceeds without a fix-up.
	}
	defer from.Close()
	to, err := safefs.OpenIn(view, path.Dir(a.Target.Path))
	if err != nil {
		return nil //nolint:nilerr // The system call proceeds without a fix-up.
	}
	defer to.Close()
	source, target := path.Base(a.Source.Path), path.Base(a.Target.Path)
	if err = thread.WithoutCapabilities(func() error { return from.Link(source, to, target) }); err == nil {
		// Renaming the new name over the old would be refused, as both are one file underneath.
		err = from.KeepingTimes(func() error {
			temporary := safefs.TemporaryName()
			if to.Link(target, from, temporary) != nil {
				return nil //nolint:nilerr // The link is made, and both names work without this step.
			}
			return errors.Join(from.RemoveAll(source), from.Move(temporary, from, source))
		})
	}
	return Done{err}
}

// makeMovable rebuilds a directory in the upper layer, from where it can be renamed.
func (o *Overlay) makeMovable(view int, root *safefs.Dir, name string, a supervisor.Access) error {
	// The overlay says EXDEV only after the kernel's other checks, but before its own.
	switch err := Rename(view, a); {
	case !errors.Is(err, unix.EXDEV) || !safefs.Within(a.Target.Path, o.Root) || !safefs.Within(a.Source.Path, o.Root):
		return Done{err}
	case a.Flags&unix.RENAME_EXCHANGE == 0 && a.Target.Type() == unix.S_IFDIR:
		if target, err := root.OpenDir(o.relative(a.Target.Path)); err == nil {
			defer target.Close()
			if occupied, _ := target.HasNames(); occupied {
				return Done{unix.ENOTEMPTY}
			}
		}
	}
	parent, err := root.OpenDir(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	// After a failure everything is back in place and the call fails with EXDEV, which makes mv copy instead.
	_ = parent.KeepingTimes(func() error {
		temporary := safefs.TemporaryName()
		if err := o.moveTree(root, parent, name, parent, temporary); err != nil {
			return err
		}
		return parent.Move(temporary, parent, path.Base(name))
	})
	return nil
}

// moveTree moves the entry at a path, which lies in from, piece by piece if need be.
func (o *Overlay) moveTree(root, from *safefs.Dir, name string, to *safefs.Dir, newName string) error {
	base := path.Base(name)
	stat, err := from.Stat(base)
	if err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR && stat.Nlink > 1 {
		o.copyUpTogether(root, name, stat.Ino)
	}
	if err := from.Move(base, to, newName); !errors.Is(err, unix.EXDEV) {
		return err
	}
	old, err := from.OpenDir(base)
	if err != nil {
		return err
	}
	defer old.Close()
	made, err := to.Mkdir(newName)
	if err != nil {
		return err
	}
	defer made.Close()
	children, err := old.Names()
	for i := 0; i < len(children) && err == nil; i++ {
		err = o.moveTree(root, old, path.Join(name, children[i]), made, children[i])
	}
	var xattrs []safefs.Xattr
	if err == nil {
		xattrs, err = old.OwnXattrs()
	}
	if err == nil {
		err = errors.Join(made.Chmod(stat.Mode&^unix.S_IFMT), made.SetXattrs(xattrs), made.SetTimes(stat.Atim, stat.Mtim))
	}
	if err == nil {
		return unix.Unlinkat(from.FD(), base, unix.AT_REMOVEDIR)
	}
	moved, _ := made.Names()
	for _, child := range moved {
		err = errors.Join(err, made.Move(child, old, child))
	}
	return errors.Join(err, unix.Unlinkat(to.FD(), newName, unix.AT_REMOVEDIR), old.SetTimes(stat.Atim, stat.Mtim))
}

// Done ends a call that has been made for the command, with its outcome.
type Done struct{ Err error }

func (Done) Error() string { return "the call has been made" }

// Rename makes a command's rename for it, in its view and with its rights.
func Rename(view int, a supervisor.Access) error {
	var dirs [2]int
	var names [2]string
	for i, place := range []supervisor.Place{a.Source, a.Target} {
		dir, err := safefs.OpenAnyLength(view, path.Dir(place.Path), &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(dir) }()
		if dirs[i], names[i] = dir, path.Base(place.Path); place.Slash {
			names[i] += "/"
		}
	}
	return thread.WithoutCapabilities(func() error { return unix.Renameat2(dirs[0], names[0], dirs[1], names[1], a.Flags) })
}
