package private

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shadow"
)

// setRemoved stores the fewest of the paths that cover them all.
func (l *Layer) setRemoved(paths []string) error {
	listed := map[string]bool{}
	for _, name := range paths {
		listed[name] = true
	}
	var fewest []string
	for name := range listed {
		covered := false
		for dir := filepath.Dir(name); dir != "/" && !covered; dir = filepath.Dir(dir) {
			covered = listed[dir]
		}
		if !covered {
			fewest = append(fewest, name)
		}
	}
	if slices.Sort(fewest); slices.Equal(fewest, l.removed) {
		return nil
	}
	marks, err := safefs.Open(l.removedDir())
	if err != nil {
		return err
	}
	defer marks.Close()
	for _, name := range l.removed {
		if _, stays := slices.BinarySearch(fewest, name); !stays {
			err = errors.Join(err, shadow.Forget(l.removedDir(), l.relative(name)))
		}
	}
	for _, name := range fewest {
		if _, marked := slices.BinarySearch(l.removed, name); !marked {
			err = errors.Join(err, mark(marks, l.relative(name)))
		}
	}
	l.removed = fewest
	return err
}

func (l *Layer) relative(absolute string) string { return absolute[len(l.owner.Home)+1:] }

func mark(marks *safefs.Dir, name string) error {
	dir, err := marks.MkdirAll(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return errors.Join(dir.RemoveAll(filepath.Base(name)), dir.Mknod(filepath.Base(name), unix.S_IFREG|0o600, 0))
}

// readRemoved returns the removed paths, in order.
func (l *Layer) readRemoved() (paths []string) {
	_ = filepath.WalkDir(l.removedDir(), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, l.owner.Home+name[len(l.removedDir()):])
		}
		return nil // A missing tree is an empty one.
	})
	slices.Sort(paths)
	return paths
}
