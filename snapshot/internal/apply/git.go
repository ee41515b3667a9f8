package apply

import (
	"errors"
	"iter"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/tree"
)

// rank orders swaps so that a git repository is sound at every moment: what is
// named arrives before the ref or list that names it, and leaves after.
func (s swap) rank() int {
	name := "/" + s.changes[0].Path
	dir, base := path.Split(name)
	inStack := strings.HasSuffix(dir, "/reftable/")
	isObject := strings.Contains(name, "/objects/")
	switch arrives := s.changes[0].After != nil; {
	case arrives && (isObject || inStack && base != "tables.list" || strings.HasPrefix(base, "sharedindex.")):
		return 0
	case arrives && (inStack || base == "packed-refs"):
		return 2 // The loose refs must exist before packed-refs drops them.
	case arrives:
		return 1
	case !isObject:
		return 3
	default:
		return 4
	}
}

// A git lock of ours is a symlink to this, which a loss of power cannot leave half written.
const gitLockTarget = "held by clawrun"

// gitLocks returns the paths of the locks that git takes before it rewrites the files that change.
func gitLocks(root *safefs.Dir, changes iter.Seq[tree.Change]) (locks []string) {
	cursor := root.Cursor()
	defer cursor.Close()
	locator := gitrepo.NewLocator(func(name string) bool {
		parent, base, err := cursor.Parent(name)
		if err == nil {
			_, err = parent.Stat(base)
		}
		return err == nil
	})
	for change := range changes {
		name := "/" + change.Path
		mayBeLocked := strings.Contains(name, "/refs/") || slices.Contains([]string{"index", "HEAD", "config", "packed-refs", "tables.list", "shallow"}, path.Base(name))
		if !mayBeLocked || change.Before.IsDir() || change.After.IsDir() || strings.HasSuffix(name, ".lock") {
			continue
		}
		if _, rest, inside := locator.Split(change.Path); inside && !strings.HasPrefix(rest, "logs/") {
			locks = append(locks, change.Path+".lock")
		}
	}
	return locks
}

// lockGitFiles takes git's own locks. A git process that holds one has read the old file, and would write it back.
func (r *run) lockGitFiles(workspace *safefs.Cursor) error {
	swapped := func(yield func(tree.Change) bool) {
		for _, s := range r.swaps {
			if !yield(s.changes[0]) {
				return
			}
		}
	}
	for _, lock := range gitLocks(r.Root, swapped) {
		if _, changed := tree.Find(r.Changes, lock); changed {
			continue
		}
		parent, name, err := workspace.Parent(lock)
		if err == nil {
			err = parent.Symlink(gitLockTarget, name)
		}
		switch {
		case err == nil:
			r.locks = append(r.locks, lock)
		case errors.Is(err, unix.EEXIST) && !r.Resuming:
			return &ConflictError{Conflict: tree.Conflict{Path: lock, Reason: tree.ReasonGitLock}}
		}
	}
	return nil
}

func (r *run) unlockGitFiles() {
	removeGitLocks(r.Root, r.locks)
	r.locks = nil
}

// RemoveGitLocks clears away the locks of a run of these changes that was interrupted.
func RemoveGitLocks(root *safefs.Dir, changes []tree.Change) {
	removeGitLocks(root, gitLocks(root, slices.Values(changes)))
}

func removeGitLocks(root *safefs.Dir, locks []string) {
	cursor := root.Cursor()
	defer cursor.Close()
	for _, lock := range locks {
		if parent, name, err := cursor.Parent(lock); err == nil {
			if target, _ := parent.Readlink(name); target == gitLockTarget {
				_ = parent.RemoveAll(name) // If a lock stays, git names it and says what to do.
			}
		}
	}
}
