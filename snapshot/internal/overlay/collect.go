package overlay

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// Result is what a command did.
type Result struct {
	Changes []tree.Change
	// Conflicts names the changed paths that someone else changed meanwhile.
	Conflicts []tree.Conflict
	// Trespasses names the hidden paths that the command made, removed, moved or replaced.
	Trespasses []string
	// Yielded has the caches whose changes must not be applied, since another program is at work on them.
	Yielded map[string]bool
	// Needless has git's indexes that the command only refreshed, and that are in the way of a commit.
	Needless map[string]bool

	layer     *Layer
	irregular bool
	origins   map[string]string // The values are those of candidate.origin.
	marked    map[string]bool
	grown     map[string]bool        // These edits may be appends.
	revived   map[string]bool        // Someone else removed these directories, which the command only worked in.
	written   map[string]*tree.Entry // These are the upper's files that the command has appended to.
	joined    map[string]bool        // The command's additions to these files go after someone else's.
	root      *tree.Entry
	seen      map[string]map[string]*tree.Entry
}

// Collect reads the upper as a change set. Its cost follows the size of the
// change: it lists a real directory only if the command removed or moved it.
// File contents are left for Capture.
func (l *Layer) Collect() (*Result, error) {
	w := walk{Layer: l, found: map[string]map[string]*tree.Entry{}, origins: map[string]string{}, pager: l.Paging.NewPager()}
	if err := w.root(); err != nil {
		return nil, err
	}
	w.pageOut(true)
	r := &Result{
		Trespasses: w.trespasses, layer: l, irregular: w.irregular, root: w.top, seen: w.found,
		Changes: w.changes[:0], origins: w.origins, marked: map[string]bool{}, grown: map[string]bool{},
		Yielded: map[string]bool{}, Needless: map[string]bool{}, revived: map[string]bool{}, written: map[string]*tree.Entry{}, joined: map[string]bool{},
	}
	var lookalikes []tree.Change
	for c := range w.candidates {
		if c.marks.any {
			r.marked[c.Path] = true
		}
		if c.Before.IsFile() && c.After.IsFile() && c.Before.Content.Size == c.After.Content.Size {
			lookalikes = append(lookalikes, c.Change)
		}
	}
	if err := r.hashUnlessLarge(lookalikes); err != nil {
		return nil, err
	}
	lower := l.Lower.Cursor()
	defer lower.Close()
	end, revived := tree.Now(), l.seen == nil && w.hasStrayCopy() && revivesFiles(w.allCandidates) && revivesFiles(l.withoutCaches(w.allCandidates))
	during := func(t tree.Time) bool { return t.After(l.Start) && !t.After(end) }
	// Lock conflicts count only if the command has changed something.
	var locked []tree.Conflict
	for c := range w.candidates {
		if c.Rest != nil { // Only what was found to have no clash was paged out.
			r.Changes = append(r.Changes, c.Change)
			continue
		}
		c.retimed = c.Before.IsFile() && l.changedByOthers(c, during) && l.onlyRetimed(c, lower)
		twice := l.updatedTwice(c, during, lower)
		changed := settle(&c.Change, during) || twice
		if l.isLockInUse(c, changed, lower) {
			locked = append(locked, tree.Conflict{Path: c.Path, Reason: tree.ReasonLocked})
		}
		if !changed {
			continue
		}
		if c.KeepsDir() && !c.marks.copiedUp && c.Path != tree.Root && during(c.Before.Seen.Ctime) && during(c.After.Mtime) && c.Before.Equivalent(c.After) {
			c.Incidental = true // The command and someone else both made this directory.
		}
		reason := l.clash(c, during, lower)
		if wasNew, landed := l.landed(c.Path); c.Before == nil && landed && !wasNew || revived && c.dirChanged && c.isStrayCopy() {
			reason = tree.ReasonDeleted
		} else if twice {
			reason = tree.ReasonUpdatedTwice
		}
		if reason == "" || !r.leftAlone(c) {
			r.add(c, reason, lower)
		}
	}
	if r.Changes = tree.Prune(r.Changes); slices.ContainsFunc(r.Changes, func(change tree.Change) bool { return !change.Incidental }) {
		r.Conflicts = slices.Concat(r.Conflicts, w.vanishedRefs, locked, l.takeLocks(lower), l.databaseConflicts(r.Changes, during, lower))
	}
	r.dropIncidental()
	r.Changes = w.pager.Finish(r.Changes)
	if err := tree.PairMoves(r.Changes, r.hashMoves); err != nil {
		return nil, err
	}
	r.finishStandIns()
	mixed := r.mixedTrees(during, lower)
	r.settleCaches(lower)
	r.Conflicts = slices.Concat(w.notKept, mixed, r.Conflicts)
	return r, nil
}

// add takes in a change, and the reason why it clashes, if it does.
func (r *Result) add(c candidate, reason string, lower *safefs.Cursor) {
	oursIsRefresh, theirsIsRefresh := r.layer.compareIndexes(c, reason != "")
	if oursIsRefresh && reason != "" {
		return
	}
	c.Incidental = c.Incidental || oursIsRefresh
	if reason == "" && c.canOverwrite() {
		c.Overwrite = hasReader(c, lower)
		// A longer addition takes several writes, and a crash could leave a part of it.
		growth := c.After.Content.Size - c.Before.Content.Size
		r.grown[c.Path] = !c.Overwrite && growth > 0 && growth <= blob.MaxSize
	}
	if _, appends := r.layer.originals.log(c.Path); appends && c.origin == "" {
		r.written[c.Path] = c.After
	}
	if reason == tree.ReasonDeleted && c.After.IsDir() && c.marks.copiedUp && !c.marks.renamed {
		r.revived[c.Path] = true
	}
	c.Raced = reason != "" && !theirsIsRefresh && reason != tree.ReasonOpen && reason != tree.ReasonLocked
	r.Changes = append(r.Changes, c.Change)
	if reason != "" && slices.Contains([]string{"tables.list", "packed-refs"}, path.Base(c.Path)) {
		reason = tree.ReasonEntangled // Both files also hold refs that the command never touched.
	}
	if reason != "" && !theirsIsRefresh {
		r.Conflicts = append(r.Conflicts, tree.Conflict{Path: c.Path, Reason: reason})
	}
}

// markAppends sends what only adds to a file's end into the real inode, where it cannot
// undo another program's append. Each costs a sync of its own, so there is a limit.
func (r *Result) markAppends(blobs *blob.Store) {
	const most = 256
	for i, count := 0, 0; i < len(r.Changes) && count < most; i++ {
		if change := &r.Changes[i]; r.grown[change.Path] && !change.Before.Torn && change.After.Content.Extends(change.Before.Content, blobs) {
			change.Overwrite = true
			count++
		}
	}
	r.grown = nil
}

func everything(tree.Change) bool { return true }

// isStrayCopy reports whether c is a copy of a real file, where there is none:
// either the command renamed it to there, or someone else took the original away.
func (c candidate) isStrayCopy() bool {
	return c.Before == nil && c.marks.copiedUp && !c.After.IsDir() && c.After.Shared == nil
}

func (l *Layer) withoutCaches(candidates iter.Seq[candidate]) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for c := range candidates {
			if !l.isCache(c.Path) && !yield(c) {
				return
			}
		}
	}
}

// revivesFiles reports whether there are more stray copies than renames can explain.
func revivesFiles(candidates iter.Seq[candidate]) bool {
	unexplained := 0
	for c := range candidates {
		if c.isStrayCopy() {
			unexplained++
		} else if c.Before != nil && !c.Before.IsDir() && (!c.marks.copiedUp || c.After.IsDir()) {
			unexplained--
		}
	}
	return unexplained > 0
}

// settle sorts out the times of a change, and reports whether it is one at all.
// during tells whether a time fell while the command ran.
func settle(change *tree.Change, during func(tree.Time) bool) bool {
	before, after := change.Before, change.After
	if !before.Equivalent(after) {
		return true
	}
	// Reading moves an access time to the present; anything else was set.
	atimeWasSet := after.Atime != before.Atime && !during(after.Atime) && !during(before.Atime)
	if !change.KeepsDir() {
		return after.Mtime != before.Mtime || atimeWasSet || after.Shared != nil
	}
	if during(before.Seen.Ctime) && before.Mtime.After(after.Mtime) {
		after.Mtime = before.Mtime // Someone else changed the directory later, so their time stays.
	}
	// Work inside a directory moves its mtime alone; touch moves both times.
	mtimeWasSet := after.Mtime != before.Mtime && (!during(after.Mtime) || after.Atime == after.Mtime)
	change.Incidental = !mtimeWasSet && !atimeWasSet
	return true
}

// Capture fills in the content of the files that come and go, and saves it
// unless blobs is nil.
func (r *Result) Capture(blobs *blob.Store) error {
	if blobs != nil {
		if err := errors.Join(r.joinLogs(blobs), r.saveGrowth(blobs)); err != nil {
			return err
		}
	}
	torn := false
	if err := tree.Update(r.Changes, func(some []tree.Change) error {
		err := r.capture(blobs, some, tree.Change.NeedsWhole)
		torn = torn || slices.ContainsFunc(some, isTorn)
		return err
	}); err != nil {
		return err
	}
	for _, change := range r.Changes {
		if change.After != nil && change.After.Torn {
			return fmt.Errorf("some process is still writing to %q", change.Path)
		}
	}
	if blobs != nil && len(r.grown) > 0 {
		r.markAppends(blobs)
	}
	if !torn {
		return nil
	}
	return tree.Update(r.Changes, func(some []tree.Change) error { return r.captureTorn(blobs, some) })
}

func isTorn(change tree.Change) bool { return change.Before != nil && change.Before.Torn }

// captureTorn takes the real files that are being written as it finds them. They
// hold the operation, and its diff needs something to start from.
func (r *Result) captureTorn(blobs *blob.Store, changes []tree.Change) error {
	lower, capture := r.layer.Lower.Cursor(), tree.NewCapture(blobs).Lenient()
	defer lower.Close()
	for _, change := range changes {
		if isTorn(change) {
			capture.Add(lower, change.Path, change.Before)
		}
	}
	return capture.Wait()
}

func (r *Result) capture(blobs *blob.Store, changes []tree.Change, wanted func(tree.Change) bool) error {
	if len(changes) == 0 {
		return nil
	}
	lower, upper := r.layer.Lower.Cursor(), r.layer.Upper.Cursor()
	defer lower.Close()
	defer upper.Close()
	capture, ofUpper := tree.NewCapture(blobs), tree.NewCapture(blobs)
	if r.layer.InUse {
		ofUpper.Lenient()
	}
	for _, change := range changes {
		if !wanted(change) {
			continue
		}
		if standIn, err := r.layer.saveStandIn(blobs, change.Before); err != nil {
			return errors.Join(err, capture.Wait(), ofUpper.Wait())
		} else if !standIn {
			capture.Add(lower, change.Path, change.Before)
		}
		if standIn, err := r.layer.saveStandIn(blobs, change.After); err != nil {
			return errors.Join(err, capture.Wait(), ofUpper.Wait())
		} else if standIn {
			continue
		}
		if origin, moved := r.origins[change.Path]; moved {
			capture.Add(lower, origin, change.After)
		} else {
			ofUpper.Add(upper, change.Path, change.After)
		}
	}
	return errors.Join(capture.Wait(), ofUpper.Wait())
}

// Donor strips the overlay's marks, and returns a tree that holds each new
// entry at its path, ready to be moved into the workspace. It returns nil if the
// upper cannot serve so.
func (r *Result) Donor() *safefs.Dir {
	if r.irregular || r.layer.seen != nil {
		return nil
	}
	upper := r.layer.Upper.Cursor()
	defer upper.Close()
	for _, change := range r.Changes {
		if !r.marked[change.Path] || change.InPlace() {
			continue
		}
		node, err := upper.Open(change.Path, change.After.Type())
		if err != nil {
			return nil
		}
		err = node.SetXattrs(change.After.More().Xattrs)
		node.Close()
		if err != nil {
			return nil
		}
	}
	return r.layer.Upper
}
