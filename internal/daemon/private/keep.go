package private

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/layerdir"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/overlayfs"
	"clawrun/internal/format/shadow"
)

// Source is the upper directory of one command's overlay on a part of home.
type Source struct {
	Root, Upper string
	Started     time.Time
	// Withheld is what the command could not read. If it is nil, that of the latest Refresh counts.
	Withheld *shadow.Withheld
	// kept has the entries that were taken already, so that a job does not undo what later commands wrote.
	kept map[string]stamp
}

type stamp struct {
	inode uint64
	size  int64
	mtime unix.Timespec
}

// Keep takes in what a command wrote at and below those absolute paths that lie in the source. Files are
// linked, unless copies is set: a file that history will also read must keep its single name.
func (l *Layer) Keep(from *Source, paths []string, copies bool) error {
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !safefs.Within(name, from.Root) })
	if len(paths) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if from.kept == nil {
		from.kept = map[string]stamp{}
	}
	k := &keeping{Source: from, copies: copies, removed: slices.Clone(l.removed)}
	upper, err := safefs.Open(from.Upper)
	if err != nil {
		return err
	}
	defer upper.Close()
	kept, err := l.openFiles(from.Root)
	if err != nil {
		return err
	}
	defer kept.Close()
	for _, absolute := range paths {
		if failure := k.descend(upper, kept, from.Root, strings.Split(absolute[len(from.Root)+1:], "/")); !safefs.IsMissing(failure) {
			err = errors.Join(err, failure)
		}
	}
	if k.changed {
		l.version++
	}
	layerdir.Touch(l.dir)
	return errors.Join(err, l.setRemoved(k.removed), l.dropStale(*cmp.Or(from.Withheld, &l.withheld), from.Started))
}

// openFiles opens the layer's directory for a directory of home.
func (l *Layer) openFiles(absolute string) (*safefs.Dir, error) {
	owner := layerdir.Owner{Workspace: l.owner.Workspace, Profile: l.owner.Profile}
	if err := errors.Join(layerdir.Create(l.dir, owner), os.MkdirAll(l.files(), 0o700), os.MkdirAll(l.removedDir(), 0o700)); err != nil {
		return nil, err
	}
	l.exists = true
	files, err := safefs.Open(l.files())
	if err != nil {
		return nil, err
	}
	defer files.Close()
	dir, err := files.MkdirAll(path.Clean("./" + absolute[len(l.owner.Home):]))
	if hosts, missing := safefs.Lstat(absolute); err == nil && missing == nil {
		_ = dir.Chmod(hosts.Mode &^ unix.S_IFMT) // The mode is only for show.
	}
	return dir, err
}

// keeping is one call of Keep.
type keeping struct {
	*Source
	copies  bool
	removed []string
	changed bool
}

// descend makes the directories on the way to a path, and takes what is there.
func (k *keeping) descend(upper, kept *safefs.Dir, dir string, steps []string) error {
	name := steps[0]
	if len(steps) == 1 {
		return k.take(upper, kept, name, path.Join(dir, name))
	}
	stat, err := upper.Stat(name)
	if err != nil {
		return err
	}
	return within(kept, name, stat, func(kept *safefs.Dir) error {
		upper, err := upper.OpenDir(name)
		if err != nil {
			return err
		}
		defer upper.Close()
		return k.descend(upper, kept, path.Join(dir, name), steps[1:])
	})
}

func (k *keeping) take(upper, kept *safefs.Dir, name, absolute string) error {
	kind, stat, err := overlayfs.Entry(upper, name)
	if err != nil {
		return err
	}
	now := stamp{inode: stat.Ino}
	if kind == overlayfs.File {
		now.size, now.mtime = stat.Size, stat.Mtim
	}
	fresh := k.kept[absolute] != now
	k.kept[absolute], k.changed = now, k.changed || fresh
	switch {
	case kind == overlayfs.File && fresh:
		return k.takeFile(upper, kept, name, stat)
	case kind == overlayfs.Whiteout && fresh, kind == overlayfs.Opaque && fresh && !k.madeMeanwhile(kept, name):
		if safefs.FileType(absolute) != 0 {
			k.removed = append(k.removed, absolute)
		}
		err = kept.RemoveAll(name)
	}
	if err != nil || kind != overlayfs.Merged && kind != overlayfs.Opaque {
		return err
	}
	return within(kept, name, stat, func(kept *safefs.Dir) error {
		return overlayfs.Each(upper, name, func(upper *safefs.Dir, name string) error {
			return k.take(upper, kept, name, path.Join(absolute, name))
		})
	})
}

// madeMeanwhile reports whether another command has written to a directory since this one started. The overlay marks
// every new directory as opaque, and two commands that each make it should both keep their files.
func (k *keeping) madeMeanwhile(kept *safefs.Dir, name string) bool {
	stat, err := kept.Stat(name)
	return err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && time.Unix(stat.Ctim.Unix()).After(k.Started)
}

// within calls work in a directory of the layer, which is made if need be and gets the attributes of the upper's.
func within(kept *safefs.Dir, name string, like unix.Stat_t, work func(*safefs.Dir) error) error {
	_ = unix.Unlinkat(kept.FD(), name, 0) // This removes a file in the way, and leaves a directory.
	dir, err := kept.MkdirAll(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return errors.Join(work(dir), dir.Chown(like.Uid, like.Gid), dir.Chmod(like.Mode&^unix.S_IFMT), dir.SetTimes(like.Atim, like.Mtim))
}

func (k *keeping) takeFile(upper, kept *safefs.Dir, name string, stat unix.Stat_t) (err error) {
	temporary := safefs.TemporaryName()
	if k.copies {
		err = copyFile(upper, name, stat, kept, temporary)
	} else {
		err = upper.Link(name, kept, temporary)
	}
	if err == nil {
		if err = kept.Replace(temporary, kept, name); errors.Is(err, unix.EISDIR) {
			err = errors.Join(kept.RemoveAll(name), kept.Replace(temporary, kept, name))
		}
	}
	// A rename between two names of one file leaves both.
	return errors.Join(err, kept.RemoveAll(temporary))
}

func copyFile(from *safefs.Dir, name string, stat unix.Stat_t, to *safefs.Dir, newName string) error {
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return from.CopySymlink(name, to, newName)
	}
	return from.CopyFile(name, to, newName, func(_, copied *safefs.Node) error {
		return errors.Join(copied.Chmod(stat.Mode&^unix.S_IFMT), copied.SetTimes(stat.Atim, stat.Mtim))
	})
}
