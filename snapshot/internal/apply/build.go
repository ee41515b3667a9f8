package apply

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// arrival is a new entry and its place in the scratch directory.
type arrival struct {
	path    string // This is the entry's path in the workspace.
	scratch string
	entry   *tree.Entry
}

// batchSize neighbouring files go to one worker, which so stays in one directory.
const batchSize = 64

// build makes every new entry in its staging place, from the store. Each blob is checked
// as it is read, so damage is found before the workspace is touched.
func (r *run) build() error {
	if r.Donor != nil && !hasRenames(r.Changes) {
		return nil
	}
	if r.Trash != nil {
		if err := r.takeBack(); err != nil {
			return err
		}
	}
	isBuilt := func(c tree.Change) bool { return linkSource(c) == "" && !c.After.IsDir() && !comesFromKept(c) }
	isDir := func(c tree.Change) bool { return c.RenamePair == "" && c.After.IsDir() }
	if err := r.inOrder(r.arrivals(isDir), makeDir); err != nil {
		return err
	}
	if err := r.inParallel(r.arrivals(func(c tree.Change) bool { return isBuilt(c) && c.After.Shared == nil }), r.makeLeaf); err != nil {
		return err
	}
	if err := r.linkForeign(); err != nil {
		return err
	}
	if err := r.linkRenamed(slices.Collect(r.unusualArrivals(func(c tree.Change) bool { return linkSource(c) != "" }))); err != nil {
		return err
	}
	if err := r.buildLinked(slices.Collect(r.unusualArrivals(func(c tree.Change) bool { return isBuilt(c) && c.After.Shared != nil }))); err != nil {
		return err
	}
	// Attributes come last, since filling a directory moves its time, and new entries would inherit its default ACL.
	return r.inParallel(r.entries(tree.All, isDir, true), r.restore)
}

// linkSource returns the path in the workspace of the inode that a change gives a name, or "" if there is none.
func linkSource(c tree.Change) string { return cmp.Or(c.RenamePair, c.LinkTo) }

// arrivals yields the wanted entries that have to be made. A renamed file has the path that it comes from.
func (r *run) arrivals(wanted func(tree.Change) bool) iter.Seq[arrival] {
	return r.entries(tree.All, wanted, false)
}

// unusualArrivals is arrivals for a test that passes nothing in the pages which tree.Unusual leaves out.
func (r *run) unusualArrivals(wanted func(tree.Change) bool) iter.Seq[arrival] {
	return r.entries(tree.Unusual, wanted, false)
}

func (r *run) entries(among func([]tree.Change) iter.Seq[tree.Change], wanted func(tree.Change) bool, alsoFilled bool) iter.Seq[arrival] {
	return func(yield func(arrival) bool) {
		for _, s := range r.swaps {
			if s.moved || s.donated || s.filled && !alsoFilled {
				continue
			}
			for change := range among(s.changes) {
				if change.After != nil && wanted(change) && !yield(arrival{cmp.Or(linkSource(change), change.Path), s.stagedPath(change), change.After}) {
					return
				}
			}
		}
	}
}

type maker func(parent *safefs.Dir, name string, entry *tree.Entry) error

func (r *run) each(arrivals []arrival, build maker) error {
	return r.inOrder(slices.Values(arrivals), build)
}

func (r *run) inOrder(arrivals iter.Seq[arrival], build maker) error {
	cursor := r.Scratch.Cursor()
	defer cursor.Close()
	for a := range arrivals {
		parent, name, err := cursor.Parent(a.scratch)
		if err == nil {
			err = build(parent, name, a.entry)
		}
		if err != nil {
			return fmt.Errorf("rebuild %q: %w", a.path, err)
		}
	}
	return nil
}

func (r *run) inParallel(arrivals iter.Seq[arrival], build maker) error {
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(runtime.GOMAXPROCS(0))
	var batch []arrival
	start := func(batch []arrival) {
		workers.Go(func() (err error) {
			defer panics.Recover(&err)
			return r.each(batch, build)
		})
	}
	for a := range arrivals {
		if batch = append(batch, a); failed.Err() != nil {
			break
		} else if len(batch) == batchSize {
			start(batch)
			batch = nil
		}
	}
	start(batch)
	return workers.Wait()
}

func (r *run) linkRenamed(renamed []arrival) error {
	workspace := r.Root.Cursor()
	defer workspace.Close()
	for i, file := range renamed {
		from, fromName, err := workspace.Parent(file.path)
		if err == nil {
			err = r.each(renamed[i:i+1], func(parent *safefs.Dir, name string, _ *tree.Entry) error { return from.Link(fromName, parent, name) })
		}
		if safefs.IsMissing(err) {
			return changedMeanwhile(file.path)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func makeDir(parent *safefs.Dir, name string, _ *tree.Entry) error {
	dir, err := parent.Mkdir(name)
	if err == nil {
		dir.Close()
	}
	return err
}

func (r *run) makeLeaf(parent *safefs.Dir, name string, entry *tree.Entry) error {
	var err error
	switch entry.Type() {
	case unix.S_IFREG:
		return r.makeFile(parent, name, entry)
	case unix.S_IFLNK:
		err = parent.Symlink(entry.More().Target, name)
	default:
		err = parent.Mknod(name, entry.Type()|0o600, entry.More().Device)
	}
	if err != nil {
		return err
	}
	return r.restore(parent, name, entry)
}

func (r *run) makeFile(parent *safefs.Dir, name string, entry *tree.Entry) error {
	file, err := parent.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := entry.Content.WriteFile(file, r.Blobs); err != nil {
		return err
	}
	return r.Owners.Restore(file, entry)
}

func (r *run) restore(parent *safefs.Dir, name string, entry *tree.Entry) error {
	node, err := parent.OpenNode(name, entry.Type())
	if err != nil {
		return err
	}
	defer node.Close()
	return r.Owners.Restore(node, entry)
}
