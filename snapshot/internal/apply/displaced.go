package apply

import (
	"path"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// Displaced is a file that a job has taken out of its root. A program that looked its
// name up a moment before can still open it, and no lease shows that program yet.
type Displaced struct {
	Path string
	File *safefs.Node
	// Saved is what history has of it, and nil for a file that someone else made.
	Saved *tree.Entry
}

// Written reports whether the file holds something that history lacks.
func (d Displaced) Written() bool {
	stat, err := d.File.Info()
	return err == nil && (d.Saved == nil || !d.Saved.SameSizeAndTime(&stat))
}

// handOverOld passes the replaced files to Displaced, after a run has succeeded.
func (r *run) handOverOld() {
	for _, s := range r.swaps {
		// A file that has other names, or has only moved, is still within reach.
		if change := s.changes[0]; r.open[change.Path] != nil && change.Before.Shared == nil && change.RenamePair == "" {
			r.Displaced(Displaced{change.Path, r.open[change.Path], change.Before})
			delete(r.open, change.Path)
		}
	}
}

// handOverNew does the same after a run was taken back, since its new entries were in the root for a moment.
func (r *run) handOverNew() {
	staging := stagingCursors{}
	defer staging.close()
	for i, s := range r.singleSwaps {
		if i == r.swapped {
			break
		} else if s.moved || s.changes[0].After == nil {
			continue
		}
		if parent, name, err := staging.of(s).Parent(s.stagingPath); err == nil {
			r.handOverTree(parent, name, s.changes[0].Path, s.changes, i < mostOpen)
		}
	}
}

// handOverTree passes on the files that someone has written or has open, and with always, a top one in any case.
func (r *run) handOverTree(parent *safefs.Dir, name, at string, changes []tree.Change, always bool) {
	if dir, err := parent.OpenDir(name); err == nil {
		defer dir.Close()
		children, _ := dir.Names()
		for _, child := range children {
			r.handOverTree(dir, child, path.Join(at, child), changes, false)
		}
		return
	}
	change, _ := tree.Find(changes, at)
	if stat, err := parent.Stat(name); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || change.RenamePair != "" {
		return
	}
	file, err := parent.OpenNode(name, unix.S_IFREG)
	if err != nil {
		return
	}
	if d := (Displaced{at, file, change.After}); d.Written() || file.HasWriter() || always && change.After.Shared == nil {
		r.Displaced(d)
	} else {
		file.Close()
	}
}
