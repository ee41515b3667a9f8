package apply

import (
	"math"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// A change set may hold only some of an inode's names. When it takes those
// away, the inode is linked into Kept; when it brings them back, they are linked
// to that inode, provided that it has not changed. Kept cannot take an inode
// from another volume, and only then is the workspace searched for it.
type links struct {
	wanted   map[uint64]place // The key is the inode number, and the place is zero until it is found.
	unlinked []string
}

// mostSearched bounds the search in a vast root.
const mostSearched = 20_000

type place struct {
	root *safefs.Dir
	path string
}

func keptName(inode uint64) string { return strconv.FormatUint(inode, 10) }

func (r *run) buildLinked(linked []arrival) error {
	groups := map[tree.Inode][]arrival{}
	var order []tree.Inode
	for _, a := range linked {
		inode := *a.entry.Shared
		if groups[inode] == nil {
			order = append(order, inode)
		}
		groups[inode] = append(groups[inode], a)
	}
	r.links.wanted = map[uint64]place{}
	lost := 0
	for inode, names := range groups {
		if uint64(len(names)) >= inode.Links {
			continue
		}
		if _, err := r.Kept.Stat(keptName(inode.Number)); err == nil && r.Kept.SameVolume(&r.Root.Node) {
			r.links.wanted[inode.Number] = place{r.Kept, keptName(inode.Number)}
		} else {
			r.links.wanted[inode.Number] = place{}
			lost++
		}
	}
	if lost > 0 {
		r.search()
	}
	for _, inode := range order {
		if err := r.buildGroup(inode, groups[inode]); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) buildGroup(inode tree.Inode, names []arrival) error {
	source, partial := r.links.wanted[inode.Number]
	if !r.stillHolds(source, names[0].entry) {
		if partial {
			r.links.unlinked = append(r.links.unlinked, names[0].path)
		}
		if err := r.each(names[:1], r.makeLeaf); err != nil {
			return err
		}
		source, names = place{r.Scratch, names[0].scratch}, names[1:]
	}
	cursor := source.root.Cursor()
	defer cursor.Close()
	sourceDir, sourceName, err := cursor.Parent(source.path)
	if err != nil {
		return err
	}
	return r.each(names, func(parent *safefs.Dir, name string, _ *tree.Entry) error {
		return sourceDir.Link(sourceName, parent, name)
	})
}

func (r *run) stillHolds(at place, entry *tree.Entry) bool {
	if at.root == nil || !at.root.SameVolume(&r.Scratch.Node) {
		return false
	}
	cursor := at.root.Cursor()
	defer cursor.Close()
	now, err := r.Owners.DescribePath(cursor, at.path)
	if err != nil || now == nil {
		return false
	}
	hashing := tree.NewCapture(nil)
	hashing.Add(cursor, at.path, now)
	return hashing.Wait() == nil && !now.Torn && now.Equivalent(entry) && now.Mtime == entry.Mtime
}

// search looks in the root for the wanted inodes that have no place yet.
func (r *run) search() {
	most := math.MaxInt
	if r.Vast {
		most = mostSearched
	}
	for inode, paths := range r.Root.FindInodesAmong(most, func(stat *unix.Stat_t) bool {
		at, wanted := r.links.wanted[stat.Ino]
		return wanted && at.root == nil
	}) {
		r.links.wanted[inode] = place{r.Root, paths[0]}
	}
}

// settleLinks keeps the inodes that lost names and releases those that got them
// back. It is best effort: without it, a later rollback searches or copies.
func (r *run) settleLinks() {
	leaving := map[tree.Inode]uint64{}
	for change := range tree.Unusual(r.Changes) {
		if change.Before != nil && change.Before.Shared != nil && linkSource(change) == "" {
			leaving[*change.Before.Shared]++
		}
	}
	staging := stagingCursors{}
	defer staging.close()
	for _, s := range r.swaps {
		for change := range tree.Unusual(s.changes) {
			if change.Before == nil || change.Before.Shared == nil || linkSource(change) != "" {
				continue
			}
			if inode := *change.Before.Shared; leaving[inode] < inode.Links {
				if dir, name, err := staging.of(s).Parent(s.stagedPath(change)); err == nil {
					_ = dir.Link(name, r.Kept, keptName(inode.Number))
				}
			}
		}
	}
	for inode, at := range r.links.wanted {
		if at.root == r.Kept {
			_ = r.Kept.RemoveAll(keptName(inode))
		}
	}
}
