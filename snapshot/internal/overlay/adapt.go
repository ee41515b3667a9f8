package overlay

import (
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/tree"
)

// gitLockPatience is how long a git on the host may keep a lock before it holds a command. An editor's `git status` takes far less.
const gitLockPatience = time.Second

// AwaitGit reports whether the lock of a git on the host is out of the way of the changes, if need be after a wait.
func (r *Result) AwaitGit(changes []tree.Change, lock string) bool {
	if change, _ := tree.Find(changes, lock[:len(lock)-len(".lock")]); change.Incidental {
		r.Needless[change.Path] = true
		return true
	}
	lower := r.layer.Lower.Cursor()
	defer lower.Close()
	for start := time.Now(); time.Since(start) < gitLockPatience; time.Sleep(5 * time.Millisecond) {
		if there, err := r.layer.Owners.DescribePath(lower, lock); there == nil {
			return err == nil
		}
	}
	return false
}

// Adapt fits saved changes, which could not be applied, to what others have done since Collect, and reuses the slice. It reports whether that
// was all harmless, so that another attempt makes sense. With last, every cache that can gives way, lest it be written again.
func (r *Result) Adapt(changes []tree.Change, blobs *blob.Store, last bool) ([]tree.Change, bool) {
	l := r.layer
	lower := l.Lower.Cursor()
	defer lower.Close()
	if tree.IsPaged(changes) {
		changes = r.pageInStale(changes, last, lower)
	}
	for i := 0; i < len(changes); i++ {
		change := &changes[i]
		now, err := l.Owners.DescribePath(lower, change.Path)
		switch {
		case err != nil:
			return nil, false
		case r.Needless[change.Path], change.Rest != nil:
		case last && i > 0 && r.giveWay(changes, i):
			i = tree.Subtree(changes, i) - 1
		case isCurrent(*change, now, lower):
			if now != nil && !now.IsDir() {
				change.Before.Seen = now.Seen // Taking an attempt back moves change times.
			}
		case change.Incidental && !change.KeepsDir():
			r.Needless[change.Path] = true
		case r.isAsGood(*change, now, lower, blobs):
			change.Before = now
		case l.isCache(change.Path) && r.planJoin(change.Path, now):
			if change.Before = now; r.join(change, blobs) != nil {
				return nil, false
			}
		case i > 0 && r.giveWay(changes, i):
			i = tree.Subtree(changes, i) - 1
		default:
			return nil, false
		}
	}
	return changes, true
}

// isCurrent reports whether the real entry is still the one that a change replaces, and is free to be replaced.
func isCurrent(change tree.Change, now *tree.Entry, lower *safefs.Cursor) bool {
	before := change.Before
	switch {
	case before == nil || now == nil:
		return before == now
	case before.Seen.Inode != now.Seen.Inode || before.Type() != now.Type():
		return false
	case change.KeepsDir(), change.Beside:
		return true
	}
	return !before.Torn && before.SameAttributes(now) && sameSizeAndTime(before, now) &&
		(!now.IsFile() || change.After == nil || change.InPlace() || !tree.HasWriter(lower, change.Path))
}

// isAsGood reports whether a real file differs from the one that a change replaces only in its times, or
// as a refreshed index does. It saves that file.
func (r *Result) isAsGood(change tree.Change, now *tree.Entry, lower *safefs.Cursor, blobs *blob.Store) bool {
	l := r.layer
	if !change.Before.IsFile() || !now.IsFile() || change.RenamePair != "" || tree.HasWriter(lower, change.Path) {
		return false
	}
	isRefresh := false
	if gitindex.Is(l.Path, change.Path) {
		_, isRefresh = l.compareIndexes(candidate{Change: change}, true)
	}
	if !isRefresh && (change.Before.Torn || change.Before.Content.Size != now.Content.Size) {
		return false
	}
	capture := tree.NewCapture(blobs)
	capture.Add(lower, change.Path, now)
	now.Busy = true
	return capture.Wait() == nil && !now.Torn && (isRefresh && !change.InPlace() || change.Before.Equivalent(now))
}
