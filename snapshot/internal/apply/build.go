package apply

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/tree"
)

// arrival is a new entry and its place in the scratch directory.
type arrival struct {
	path    string // in the workspace
	scratch string
	entry   *tree.Entry
}

// batchSize neighbouring files go to one worker, which so stays in one directory.
const batchSize = 64

// build makes every new entry in its slot, from the store. Each blob is checked
// as it is read, so damage is found before the workspace is touched.
func (r *run) build() error {
	if r.Donor != nil {
		return nil
	}
	var dirs, leaves, linked []arrival
	var twins []arrival // by the paths that they come from
	for _, s := range r.swaps {
		for _, change := range s.changes {
			a := arrival{change.Path, s.inSlot(change), change.After}
			switch {
			case a.entry == nil, s.moved:
			case change.Twin != "":
				twins = append(twins, arrival{change.Twin, a.scratch, a.entry})
			case a.entry.IsDir():
				dirs = append(dirs, a)
			case a.entry.Shared != nil:
				linked = append(linked, a)
			default:
				leaves = append(leaves, a)
			}
		}
	}
	if err := r.each(dirs, makeDir); err != nil {
		return err
	}
	if err := r.inParallel(leaves, r.makeLeaf); err != nil {
		return err
	}
	if err := r.linkTwins(twins); err != nil {
		return err
	}
	if err := r.buildLinked(linked); err != nil {
		return err
	}
	// Last, since filling a directory moves its time and inherits its default ACL.
	return r.inParallel(dirs, r.restore)
}

type maker func(parent *safefs.Dir, name string, entry *tree.Entry) error

func (r *run) each(arrivals []arrival, build maker) error {
	cursor := r.Scratch.Cursor()
	defer cursor.Close()
	for _, a := range arrivals {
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

func (r *run) inParallel(arrivals []arrival, build maker) error {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(arrivals, batchSize) {
		workers.Go(func() error { return r.each(batch, build) })
	}
	return workers.Wait()
}

func (r *run) linkTwins(twins []arrival) error {
	workspace := r.Root.Cursor()
	defer workspace.Close()
	for i, twin := range twins {
		from, fromName, err := workspace.Parent(twin.path)
		if err == nil {
			err = r.each(twins[i:i+1], func(parent *safefs.Dir, name string, _ *tree.Entry) error { return from.Link(fromName, parent, name) })
		}
		if safefs.IsMissing(err) {
			return changedMeanwhile(twin.path)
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
		err = parent.Symlink(entry.Target, name)
	default:
		err = parent.Mknod(name, entry.Type()|0o600, entry.Device)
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
