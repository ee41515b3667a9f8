package overlay

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/rebuildable"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// isCache reports whether a clash over a path may be settled without asking. A database's log is no more of a cache than the database is.
func (l *Layer) isCache(name string) bool {
	name = sqliteunit.Main(name)
	return l.isDisposable(name) || l.Rebuildable.Has(l.Path, name)
}

// isLooseCache is isCache, without the files that belong to installed packages.
func (l *Layer) isLooseCache(name string) bool {
	return l.isDisposable(name) || rebuildable.PackageTree(name) == "" && l.isCache(name)
}

// guards reports whether the command may have read and rewritten a file under a lock, as one does with a counter.
// A build tool's lock, such as .cargo-lock, only spares two builds from doing the same work.
func (l *Layer) guards(lock string, change tree.Change) bool {
	if !l.Locks[lock] || !change.Before.IsFile() || !change.After.IsFile() || change.Before.Content.Size == 0 || l.isDisposable(change.Path) {
		return false
	}
	return lock == change.Path || path.Dir(lock) == path.Dir(change.Path) && !strings.HasPrefix(path.Base(lock), ".") || !l.isCache(lock)
}

func (l *Layer) isGuarded(change tree.Change) bool {
	for lock := range l.Locks {
		if l.guards(lock, change) {
			return true
		}
	}
	return false
}

// settleCaches takes the clashes over caches out of the conflicts. The command's version wins, and the other is saved as the
// pre-image. Where another program is still at work on the file, it is the command's version that gives way.
func (r *Result) settleCaches(lower *safefs.Cursor) {
	if tree.IsPaged(r.Changes) && len(r.Conflicts) > 0 {
		clashing := map[string]bool{}
		for _, conflict := range r.Conflicts {
			clashing[conflict.Path] = true
		}
		r.Changes = tree.PageInAny(r.Changes, func(change tree.Change) bool { return clashing[change.Path] })
	}
	gone := "" // The command's changes below this directory give way together.
	r.Conflicts = slices.DeleteFunc(r.Conflicts, func(conflict tree.Conflict) bool {
		if gone != "" && tree.Below(conflict.Path, gone) {
			return true
		}
		at, changed := r.index(conflict.Path)
		if changed && conflict.Reason == tree.ReasonDeleted && r.revived[conflict.Path] && !r.layer.isCache(conflict.Path) && r.giveWay(r.Changes, at) {
			gone = conflict.Path // Someone removed a directory in which the command left only caches.
			return true
		}
		settled := r.layer.isCache(conflict.Path) && r.settleCache(conflict, lower)
		if settled && changed {
			r.Changes[at].Raced = false
		}
		return settled
	})
}

func (r *Result) index(name string) (int, bool) {
	return slices.BinarySearchFunc(r.Changes, name, func(change tree.Change, name string) int { return tree.Compare(change.Path, name) })
}

func (r *Result) settleCache(conflict tree.Conflict, lower *safefs.Cursor) bool {
	l, name := r.layer, conflict.Path
	at, changed := r.index(name)
	if main := sqliteunit.Main(name); (conflict.Reason == tree.ReasonEntangled || conflict.Reason == tree.ReasonLocked) && sqliteunit.IsDatabase(lower, main) {
		return r.databaseGivesWay(r.Changes, main)
	}
	if _, took := l.Locks[name]; conflict.Reason == tree.ReasonLocked && (took || !changed) {
		return path.Ext(name) != ".pid" && !slices.ContainsFunc(r.Changes, func(change tree.Change) bool { return l.guards(name, change) })
	} else if !changed {
		return false
	}
	change := r.Changes[at]
	switch _, appends := l.originals.log(name); {
	case r.planJoin(name, change.Before):
		return true
	case l.isGuarded(change), conflict.Reason == tree.ReasonUpdatedTwice:
		return false
	case change.After == nil && !change.Before.Torn:
		return true
	case change.Before.IsFile() && (change.Before.Torn || conflict.Reason == tree.ReasonLocked || tree.HasWriter(lower, name)):
		return r.giveWay(r.Changes, at)
	default:
		return !appends || !change.Before.IsFile() || change.Before.Content.Size <= largestLog
	}
}

// giveWay adds a change, with all below it, to the Yielded, and reports whether it may.
func (r *Result) giveWay(changes []tree.Change, at int) bool {
	l, name := r.layer, changes[at].Path
	names := []string{name}
	for change := range tree.All(changes[at:tree.Subtree(changes, at)]) {
		_, appends := l.originals.log(change.Path)
		switch {
		case change.KeepsDir() && change.Incidental, r.revived[change.Path]:
		case appends && !l.isDisposable(change.Path), !l.isLooseCache(change.Path), l.isGuarded(change):
			return false
		case change.RenamePair == "":
		case l.isLooseCache(change.RenamePair):
			names = append(names, change.RenamePair)
		default:
			return false
		}
	}
	if !changes[at].Before.IsDir() && !changes[at].After.IsDir() {
		names = append(names, sqliteunit.Files(sqliteunit.Main(name))...)
	}
	r.yield(changes, names)
	return true
}

func (r *Result) databaseGivesWay(changes []tree.Change, main string) bool {
	files := sqliteunit.Files(main)
	if slices.ContainsFunc(files, func(name string) bool { change, _ := tree.Find(changes, name); return change.RenamePair != "" }) {
		return false
	}
	r.yield(changes, files)
	return true
}

func (r *Result) yield(changes []tree.Change, names []string) {
	for _, name := range names {
		if _, changed := tree.Find(changes, name); changed {
			r.Yielded[name] = true
		}
	}
}
