package snapshot

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/rebuildable"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// displacedGrace is how long a program may take from looking a name up to having the file open.
const displacedGrace = time.Second

type displacedFile struct {
	apply.Displaced
	root    string
	caches  []string
	rescued bool // A copy was saved while the writer still had the file open.
}

// watchDisplaced holds what a late writer puts into files that an operation has taken out of their roots.
func (s *Store) watchDisplaced(by record, files []displacedFile) {
	if len(files) == 0 {
		return
	}
	s.watching.Go(func() {
		defer panics.Recover(nil)
		for len(files) > 0 {
			closing := false
			select {
			case <-s.closing:
				closing = true
			case <-time.After(displacedGrace):
			}
			for i := range files {
				s.lookAt(by, &files[i], closing)
			}
			files = slices.DeleteFunc(files, func(f displacedFile) bool { return f.File == nil })
		}
	})
}

// lookAt closes the file, and sets it to nil, once nobody can write to it any more.
func (s *Store) lookAt(by record, f *displacedFile, closing bool) {
	back := f.isBackInPlace()
	last := back || closing || !f.File.HasWriter()
	if !back && f.Written() && (last || !f.rescued) {
		f.rescued = true
		warn("save a late write", by.ID, s.rescue(by, f))
	}
	if last {
		f.File.Close()
		f.File = nil
	}
}

// isBackInPlace reports whether a rollback has renamed the very file back.
func (f *displacedFile) isBackInPlace() bool {
	var named unix.Stat_t
	own, err := f.File.Info()
	return err == nil && unix.Lstat(path.Join(f.root, f.Path), &named) == nil && named.Dev == own.Dev && named.Ino == own.Ino
}

// rescue makes a held operation that adds a copy of the file, so that approving it overwrites nothing.
func (s *Store) rescue(by record, f *displacedFile) error {
	w := s.lock(by.Workspace, []string{f.root})
	defer w.Unlock()
	root, err := w.root(f.root)
	if err != nil {
		return err
	}
	top, err := s.owners.Describe(root, tree.Root)
	if err != nil {
		return err
	}
	id, original := randomID(), shown(by.Workspace, f.root, f.Path)
	changes := []tree.Change{
		{Path: tree.Root, Before: top, After: top, Incidental: true},
		{Path: fmt.Sprintf("%.50s.recovered-%s", path.Base(f.Path), id)},
	}
	r := newRecord(Operation{ID: id, Kind: KindEdit, Workspace: by.Workspace, Dir: f.root, User: by.User, Argv: []string{"recover", original}})
	reason := fmt.Sprintf("another program wrote to %q just as operation %s was replacing it; this adds that program's version as %q", original, by.ID, changes[1].Path)
	r, err = s.save(r.in(s.stateOfRescue(f), reason), []part{{root: f.root, changes: changes}}, func(blobs *blob.Store) (err error) {
		changes[1].After, err = s.captureCopy(id, f, blobs)
		return err
	})
	if err != nil {
		return err
	}
	slog.Warn("saved a late write", "op", id, "path", original, "displaced_by", by.ID)
	f.Saved = changes[1].After
	return s.writeDurably(r)
}

// stateOfRescue keeps a late write to a cache in history, but asks nobody about it.
func (s *Store) stateOfRescue(f *displacedFile) State {
	git := s.Git(ChangeSet{}, false)
	defer git.Close()
	if (rebuildable.Set{Patterns: f.caches, Tracks: git.Tracks}).Has(f.root, sqliteunit.Main(f.Path)) && path.Ext(f.Path) != ".log" {
		return StateDiscarded
	}
	return StateHeld
}

// captureCopy saves a file that has no name any more, by way of a copy that has one.
func (s *Store) captureCopy(id string, f *displacedFile, blobs *blob.Store) (*tree.Entry, error) {
	const name = "copy"
	used, err := s.newScratch(id)
	if err != nil {
		return nil, err
	}
	defer s.removeLayer(used.name)
	defer used.dir.Close()
	copied, err := used.dir.Create(name)
	if err != nil {
		return nil, err
	}
	defer copied.Close()
	stat, err := f.File.Info()
	if err = errors.Join(err, copied.CopyFrom(f.File), copied.SetTimes(stat.Atim, stat.Mtim)); err != nil {
		return nil, err
	}
	return s.owners.CaptureLatest(blobs, used.dir, name)
}
