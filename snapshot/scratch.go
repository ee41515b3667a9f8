package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/trash"
	"clawrun/snapshot/internal/tree"
)

// spillLink, in a scratch directory, names the workspace that holds its spill.
const spillLink = "spill"

// scratch is a directory beside the layers, for the length of one apply.
type scratch struct {
	name string
	dir  *safefs.Dir
}

func (s *Store) newScratch(id string) (scratch, error) {
	name := fmt.Sprintf("%s-%08x", id, rand.Uint32())
	dir, err := s.layers.Mkdir(name)
	return scratch{name, dir}, err
}

// scratchEnd clears a job's scratch directory away.
type scratchEnd func(applied bool)

// scratchInStore is for a job whose entries can be renamed from the store into its root.
func (s *Store) scratchInStore(job *apply.Job, used scratch, p part, donors map[string]*safefs.Dir) scratchEnd {
	job.Scratch, job.Donor = used.dir, donors[p.root]
	var kept *trash.Item
	if job.Undoing {
		kept = s.trash.Take(p.root)
	}
	if kept != nil {
		job.Trash = kept.Trash
	}
	return func(applied bool) {
		s.trash.Discard(kept)
		s.clearScratch(used, p, applied && donors != nil)
	}
}

// clearScratch removes a scratch directory in the store, or puts it in the trash. Only a stage knows
// which of the files that it has replaced are open, so only what it has committed can be kept.
func (s *Store) clearScratch(used scratch, p part, committed bool) {
	var kept *apply.Trash
	if committed && len(p.changes) > fewChanges && len(p.changes) <= trash.MostChanges && trash.HasRoom(s.layers, sizeOf([]part{p}, oldSide), len(p.changes)) {
		kept = apply.NewTrash(used.dir, p.changes)
	}
	if kept == nil || trash.IsWorkedIn(filepath.Join(s.layersDir(), used.name)) {
		used.dir.Close()
		s.removeLayer(used.name, p)
		return
	}
	s.trash.Put(&trash.Item{Trash: kept, Root: p.root, Delete: func() {
		used.dir.Close()
		s.removeOrWarn(used.name)
	}})
}

// scratchInRoot is for any other job. Its end must be called after an error too.
func (s *Store) scratchInRoot(job *apply.Job, used scratch, p part) (scratchEnd, error) {
	times, err := s.owners.Describe(job.Root, tree.Root)
	if err == nil {
		job.Scratch, err = used.spill(s.layers, job.Root, p.root)
	}
	return func(applied bool) {
		defer used.dir.Close()
		if job.Scratch != nil {
			job.Scratch.Close()
		}
		if applied && p.changes[0].Path == tree.Root {
			times = p.changes[0].After
		}
		// What cannot be removed now is removed at the next start.
		if s.clearLayer(used.name) == nil && times != nil {
			_ = tree.SetTimes(&job.Root.Node, times)
		}
	}, err
}

func spillName(scratchName string) string { return ".clawrun-" + scratchName }

// spill makes a directory in the workspace, after leaving a note of it for recovery.
func (s scratch) spill(layers, root *safefs.Dir, rootPath string) (*safefs.Dir, error) {
	if err := s.dir.Symlink(rootPath, spillLink); err != nil {
		return nil, err
	}
	if err := errors.Join(s.dir.Sync(), layers.Sync()); err != nil {
		return nil, err
	}
	return root.Mkdir(spillName(s.name))
}

// clearLayer removes a layer or scratch directory, and its spill.
func (s *Store) clearLayer(name string) error {
	if workspace, err := s.layers.Readlink(name + "/" + spillLink); err == nil {
		root, err := safefs.Open(workspace)
		if err == nil {
			err = root.RemoveAll(spillName(name))
			root.Close()
		}
		if err != nil && !safefs.IsMissing(err) {
			return err
		}
	}
	return s.layers.RemoveAll(name)
}

const fewChanges = 64

// removeLayer clears a directory after the command has returned, unless someone
// could tell: by the space that it takes, or by a file's link count. What cannot
// be removed now is removed at the next start.
func (s *Store) removeLayer(name string, parts ...part) {
	const smallFile = 1 << 20
	noticeable := func(c tree.Change) bool {
		return c.Before != nil && (c.Before.Shared != nil || c.RenamePair != "" || c.Before.Content.Size > smallFile)
	}
	if slices.ContainsFunc(parts, func(p part) bool {
		return len(p.changes) > fewChanges || tree.IsPaged(p.changes) || slices.ContainsFunc(p.changes, noticeable)
	}) {
		s.removeOrWarn(name)
		return
	}
	s.removeLater(name)
}

// removeUppers is removeLayer for a stage's own directory. That is also cleared later if it is large,
// as long as the volume has plenty of room, and no program can be using what was replaced.
func (s *Store) removeUppers(name string, parts []part) {
	inReach := func(c tree.Change) bool {
		return c.Before != nil && (c.Before.Shared != nil || c.RenamePair != "" || c.Before.Busy || c.Before.IsDir() && c.After != nil && !c.After.IsDir())
	}
	count := 0
	for _, p := range parts {
		count += tree.Count(p.changes)
	}
	if count <= fewChanges || slices.ContainsFunc(parts, func(p part) bool { return tree.Any(p.changes, inReach) }) ||
		!trash.HasRoom(s.layers, sizeInUppers(parts), count) {
		s.removeLayer(name, parts...)
		return
	}
	s.removeLater(name)
}

// sizeInUppers bounds the bytes that are left in the uppers, where each of their entries may have changed places with the real one.
func sizeInUppers(parts []part) (size int64) {
	for _, p := range parts {
		for _, c := range p.changes {
			if c.After != nil {
				size += max(c.After.Content.Size, cmp.Or(c.Before, c.After).Content.Size)
			}
		}
	}
	return size
}

func (s *Store) removeLater(name string) {
	s.cleaning.Go(func() {
		time.Sleep(time.Millisecond) // The pause lets the caller get its answer first.
		s.removeOrWarn(name)
	})
}

// removeOrWarn leaves what it cannot remove to the next start.
func (s *Store) removeOrWarn(layer string) {
	defer panics.Recover(nil)
	warn("remove a layer", layer, s.layers.RemoveAll(layer))
}
