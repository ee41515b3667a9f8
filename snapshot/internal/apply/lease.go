package apply

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// mostOpen bounds the descriptors that one job keeps. Further files are leased one at a time.
const mostOpen = 256

func beingWritten(path string) error {
	return &ConflictError{Conflict: tree.Conflict{Path: path, Reason: tree.ReasonOpen}}
}

// replacesFile reports whether a swap gives a file's name to another inode, so that
// a writer of the old one would believe its work to be in the workspace.
func (s swap) replacesFile() bool { return s.changes[0].Before.IsFile() && s.changes[0].After != nil }

// leaseAhead stops all writers before the first path changes, so that a race is
// nearly always found while there is nothing to take back.
func (r *run) leaseAhead(workspace *safefs.Cursor) error {
	for _, change := range r.overwrites[:min(len(r.overwrites), mostOpen)] {
		if _, err := r.openToOverwrite(workspace, change); err != nil {
			return err
		}
	}
	for _, s := range r.swaps {
		if s.replacesFile() && len(r.open) < mostOpen {
			if _, err := r.openToReplace(workspace, s.changes[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

// openToReplace returns a change's old file, which is as it was read, and which nobody can open for writing.
func (r *run) openToReplace(workspace *safefs.Cursor, change tree.Change) (*safefs.Node, error) {
	if file := r.open[change.Path]; file != nil {
		return file, nil
	}
	file, err := workspace.Open(change.Path, unix.S_IFREG)
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, beingWritten(change.Path)
	case safefs.IsMissing(err):
		return nil, changedMeanwhile(change.Path)
	case err != nil:
		return nil, err
	}
	if r.open[change.Path] = file; !file.ExcludeWriters() && !r.Resuming {
		return nil, beingWritten(change.Path)
	}
	return file, checkOpen(file, change)
}

// openToOverwrite returns a change's file, open for writing, and as it was read.
func (r *run) openToOverwrite(workspace *safefs.Cursor, change tree.Change) (*safefs.Node, error) {
	if file := r.open[change.Path]; file != nil {
		return file, nil
	}
	if change.Beside {
		file, err := openForWriting(workspace, change)
		if err == nil {
			r.open[change.Path] = file
		}
		return file, err
	}
	// Once this process has the file open for writing, a lease cannot reveal other writers.
	if _, err := r.openToReplace(workspace, change); err != nil {
		return nil, err
	}
	r.closeFile(change.Path)
	file, err := openForWriting(workspace, change)
	if err != nil {
		return nil, err
	}
	// An append needs no lease, as it lands after whatever comes between.
	if r.open[change.Path] = file; !r.appends[change.Path] {
		file.ExcludeAll()
	}
	return file, checkOpen(file, change)
}

func openForWriting(workspace *safefs.Cursor, change tree.Change) (*safefs.Node, error) {
	parent, name, err := workspace.Parent(change.Path)
	var file *safefs.Node
	if err == nil {
		file, err = parent.OpenForWriting(name)
	}
	if safefs.IsMissing(err) {
		return nil, changedMeanwhile(change.Path)
	} else if err != nil {
		return nil, err
	}
	if stat, err := file.Info(); err != nil || stat.Ino != change.Before.Seen.Inode || stat.Nlink != 1 {
		file.Close()
		return nil, changedMeanwhile(change.Path)
	}
	return file, nil
}

func checkOpen(file *safefs.Node, change tree.Change) error {
	stat, err := file.Info()
	if err != nil || !change.Before.Unchanged(&stat) {
		return cmp.Or(err, changedMeanwhile(change.Path))
	}
	return nil
}

// swapLeased makes one swap. A writer that came meanwhile is still waiting in its open,
// and stays there until the old file is back.
func (r *run) swapLeased(m mover, s swap) (err error) {
	change := s.changes[0]
	var old *safefs.Node
	if s.replacesFile() {
		if old, err = r.openToReplace(m.workspace, change); err != nil {
			return err
		}
	}
	if err := m.swap(s, change.Before != nil, change.After != nil); errors.Is(err, unix.EEXIST) || safefs.IsMissing(err) {
		return changedMeanwhile(change.Path)
	} else if err != nil {
		return err
	}
	if r.swapped++; old == nil {
		return nil
	}
	if err := r.BeforeStep("look"); err != nil {
		return err
	}
	if !old.ExcludeWriters() && !r.Resuming {
		return beingWritten(change.Path)
	}
	if old.Readmit(); len(r.open) > mostOpen {
		r.closeFile(change.Path)
	}
	return nil
}

func (r *run) closeFile(path string) {
	r.open[path].Readmit()
	r.open[path].Close()
	delete(r.open, path)
}

func (r *run) closeFiles() {
	for path := range r.open {
		r.closeFile(path)
	}
}
