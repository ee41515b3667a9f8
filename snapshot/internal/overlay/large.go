package overlay

import (
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/reconcile"
	"clawrun/snapshot/internal/tree"
)

// isCalm reports whether a real file can stay unread, since no clash over it has to be settled by its content.
// A layer that is collected more than once remembers its files' hashes, and so needs them.
func (l *Layer) isCalm(before, after *tree.Entry) bool {
	isPlain := func(e *tree.Entry) bool { return e.IsFile() && !e.Hashed && !e.Foreign && !e.Torn }
	return l.seen == nil && !l.InUse && !l.Outside && isPlain(before) && isPlain(after) && !before.Seen.Ctime.After(l.Start)
}

// comparer finds the real bytes that a command has left alone. To compare two files is far quicker than to hash both.
type comparer struct {
	*Result
	lower, upper *safefs.Cursor
}

func (r *Result) newComparer() comparer {
	return comparer{r, r.layer.Lower.Cursor(), r.layer.Upper.Cursor()}
}

func (c comparer) close() {
	c.lower.Close()
	c.upper.Close()
}

// hashUnlessLarge fills in the content of changes that may be none. Each is a file whose size has stayed.
func (r *Result) hashUnlessLarge(lookalikes []tree.Change) error {
	c := r.newComparer()
	defer c.close()
	for _, change := range lookalikes {
		if change.Before.Shared == nil && change.After.Shared == nil && r.origins[change.Path] == "" {
			if err := c.leaveUnread(change, change, false); err != nil {
				return err
			}
		}
	}
	return r.capture(nil, lookalikes, everything)
}

// hashMoves fills in the content of the halves of what may be rename pairs. Each that goes comes just before its other half.
func (r *Result) hashMoves(halves []tree.Change) error {
	c, moved := r.newComparer(), tree.Moved{}
	defer c.close()
	for i := 0; i < len(halves); i += 2 {
		moved.Add(halves[i].Before)
	}
	for i := 0; i < len(halves); i += 2 {
		if err := c.leaveUnread(halves[i], halves[i+1], moved.Many()); err != nil {
			return err
		}
	}
	return r.capture(nil, halves, everything)
}

// leaveUnread gives one change's old file and another's new one the same unread content, if they have the same bytes.
// With many, that goes for a small file too, if the overlay shows the real one at its new path.
func (c comparer) leaveUnread(from, to tree.Change, many bool) error {
	before, after, origin := from.Before, to.After, c.origins[to.Path]
	isSame := origin == from.Path
	if !c.layer.isCalm(before, after) || before.Content.Size < tree.Large && (!many || !isSame || before.Content.Size == 0) || c.isEntangled(from.Path, before) ||
		!isSame && (origin != "" || !tree.StartsWith(c.upper, to.Path, after, c.lower, from.Path, before)) {
		return nil
	}
	left, err := before.LeaveUnread(nil, c.lower, from.Path, before.Content.Size, before.Seen.Inode)
	if left {
		after.Content, after.Hashed = before.Content, true
	}
	return err
}

func (c comparer) isEntangled(name string, entry *tree.Entry) bool {
	return c.layer.EnvFiles != nil && c.layer.EnvFiles.Has(name) || reconcile.IsEntangled(c.lower, name, entry, func(other string) bool {
		_, changed := c.index(other)
		return changed
	})
}

// saveGrowth saves only the ends of the files that the command has appended to, if they are too large to be joined to another writer's.
func (r *Result) saveGrowth(blobs *blob.Store) error {
	c := r.newComparer()
	defer c.close()
	for i := range r.Changes {
		change := &r.Changes[i]
		before, after := change.Before, change.After
		// grown has a key for each edit that could go into the real inode.
		if _, isEdit := r.grown[change.Path]; !isEdit || !r.layer.isCalm(before, after) || r.origins[change.Path] != "" ||
			before.Content.Size <= largestLog || after.Content.Size == before.Content.Size || c.isEntangled(change.Path, before) ||
			!tree.StartsWith(c.upper, change.Path, after, c.lower, change.Path, before) {
			continue
		}
		old, grown, unread := *before, *after, tree.UnreadBefore(before.Content.Size)
		for cursor, entry := range map[*safefs.Cursor]*tree.Entry{c.lower: &old, c.upper: &grown} {
			if _, err := entry.LeaveUnread(blobs, cursor, change.Path, unread, before.Seen.Inode); err != nil {
				return err
			}
		}
		if (tree.Change{Before: &old, After: &grown}).Resizes() {
			*before, *after, change.Overwrite = old, grown, true
		}
	}
	return nil
}
