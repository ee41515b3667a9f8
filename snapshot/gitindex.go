package snapshot

import (
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/tree"
)

func isIndexChange(root string, change tree.Change) bool {
	return change.Before.IsFile() && change.NeedsContent() && gitindex.Is(root, change.Path)
}

// withRefreshes marks the saved changes to git indexes that stage nothing as incidental.
func (s *Store) withRefreshes(p part) part {
	for i, change := range p.changes {
		if isIndexChange(p.root, change) && change.After.IsFile() {
			before, after := change.Before.Content.Reader(s.blobs), change.After.Content.Reader(s.blobs)
			p.changes[i].Incidental = gitindex.Same(before, after)
			before.Close()
			after.Close()
		}
	}
	return p
}

// pastRefreshes lets a change to a git index start from the index as it is now,
// if git has only refreshed it since. A change that is itself a refresh gives way.
func (s *Store) pastRefreshes(root *safefs.Dir, p part) []tree.Change {
	cursor := root.Cursor()
	defer cursor.Close()
	changes := slices.Clone(p.changes)
	for i, change := range changes {
		if !isIndexChange(p.root, change) {
			continue
		}
		now, err := s.owners.CaptureLatest(nil, root, change.Path)
		if err != nil || !now.IsFile() || now.SameData(change.Before) || now.SameData(change.After) {
			continue
		}
		file, err := cursor.Open(change.Path, unix.S_IFREG)
		if err != nil {
			continue
		}
		before := change.Before.Content.Reader(s.blobs)
		if change.Incidental {
			changes[i].Before, changes[i].After = now, now
		} else if gitindex.Same(before, io.NewSectionReader(file, 0, now.Content.Size)) {
			changes[i].Before = now
		}
		before.Close()
		file.Close()
	}
	return changes
}
