package apply

import (
	"errors"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// Up to this many inodes are synced one by one. Beyond it, one sync of the
// volume is cheaper, though it also waits for other programs' writes.
const syncEachLimit = 256

// syncNew makes the new entries durable before any name in the workspace leads to them.
func (r *run) syncNew() error {
	arriving := 0
	for _, s := range r.swaps {
		for i, change := range s.changes {
			if change.After != nil && !s.moved {
				arriving += tree.Count(s.changes[i : i+1])
			}
		}
	}
	if arriving > syncEachLimit {
		return r.Root.SyncVolume()
	}
	var syncs syncGroup
	staging := stagingCursors{}
	defer staging.close()
	for _, s := range r.swaps {
		for change := range tree.All(s.changes) {
			if s.moved {
				break
			}
			if err := syncs.add(staging.of(s), s.stagedPath(change), change.After); err != nil {
				return errors.Join(err, syncs.wait())
			}
		}
	}
	return syncs.wait()
}

// syncWorkspace covers the renames too, since every swap's parent is changed in place.
func (r *run) syncWorkspace() error {
	if len(r.inPlace) > syncEachLimit {
		return r.Root.SyncVolume()
	}
	var syncs syncGroup
	workspace := r.Root.Cursor()
	defer workspace.Close()
	for _, change := range r.inPlace {
		if err := syncs.add(workspace, change.Path, change.After); err != nil && !safefs.IsMissing(err) {
			return errors.Join(err, syncs.wait())
		}
	}
	return syncs.wait()
}

// syncGroup syncs the first few inodes in turn, and the rest side by side, so that they share the disk's flushes.
type syncGroup struct {
	count   int
	workers errgroup.Group
}

// add skips symlinks and special files, which are synced with their directory.
func (g *syncGroup) add(cursor *safefs.Cursor, path string, entry *tree.Entry) error {
	const inTurn, atOnce = 4, 16
	if !entry.IsFile() && !entry.IsDir() {
		return nil
	}
	node, err := cursor.Open(path, entry.Type())
	if err != nil {
		return err
	}
	if g.count++; g.count <= inTurn {
		return syncAndClose(node)
	} else if g.count == inTurn+1 {
		g.workers.SetLimit(atOnce)
	}
	g.workers.Go(func() error { return syncAndClose(node) })
	return nil
}

func (g *syncGroup) wait() error { return g.workers.Wait() }

func syncAndClose(node *safefs.Node) error {
	defer node.Close()
	if err := node.Sync(); !errors.Is(err, unix.EINVAL) { // Some filesystems cannot sync a directory.
		return err
	}
	return nil
}
