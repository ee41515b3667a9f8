package tree

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Root is the path of the workspace itself in a change set.
const Root = "."

// Change takes one path from Before to After; nil stands for nothing there.
//
// A change set lists a directory before what is in it, and keeps a subtree
// together. It names every path below a directory that comes or goes, and the
// parent of every path that it names, whose time a change would otherwise move.
type Change struct {
	Path   string `cbor:"1,keyasint"`
	Before *Entry `cbor:"2,keyasint,omitempty"`
	After  *Entry `cbor:"3,keyasint,omitempty"`
	// RenamePair is the other name of a file that was renamed: the path that it comes from,
	// or goes to. The store does not have its content.
	RenamePair string `cbor:"5,keyasint,omitempty"`
	// LinkTo is another name of a file that only gains or loses this one. The store does not have its content.
	LinkTo string `cbor:"11,keyasint,omitempty"`
	// Incidental marks a directory that stays, whose times at most moved, and
	// only because of work inside it; or a git index that was only refreshed.
	Incidental bool `cbor:"4,keyasint,omitempty"`
	// Overwrite asks for the content to go into the inode that is there, since it is
	// an append, a program is reading that inode, or this user could not give a new one its owner.
	Overwrite bool `cbor:"6,keyasint,omitempty"`
	// Raced means that Before is what someone else left while the command ran, and not what the command started from.
	Raced bool `cbor:"10,keyasint,omitempty"`
	// Beside marks an Overwrite that adds to a log, after whatever other programs have added by then.
	Beside bool `cbor:"-"`
	// Companions are saved for a rollback, and never applied.
	Companions *Companions `cbor:"7,keyasint,omitempty"`
	// Rest has the changes that come between this one and the next in the slice. All yields them too.
	Rest *Page `cbor:"-"`
}

// NeedsContent reports whether the store must have the content of both sides, or if it Resizes, their ends.
func (c Change) NeedsContent() bool { return !c.InPlace() && c.RenamePair == "" && c.LinkTo == "" }

// KeepsDir reports whether the path is a directory before and after.
func (c Change) KeepsDir() bool { return c.Before.IsDir() && c.After.IsDir() }

// InPlace reports whether the change only sets attributes and times on the
// inode that is there. A file with other names never qualifies: they may lie
// outside the workspace.
func (c Change) InPlace() bool {
	if c.KeepsDir() {
		return true
	}
	// Different holes count only with a new modification time, since a mere copy can move them.
	return c.Before.IsFile() && c.Before.SameData(c.After) && c.Before.Shared == nil && c.After.Shared == nil &&
		(c.Before.Mtime == c.After.Mtime || slices.Equal(c.Before.Content.Holes(), c.After.Content.Holes()))
}

// Conflict is a path that someone else changed, and how.
type Conflict struct {
	Path   string
	Reason string
}

// ReasonOpen is the conflict of a file that cannot be replaced, because its
// writer's further work would go to the old inode.
const ReasonOpen = "is open for writing in another program"

// ReasonLocked is the conflict of a file whose lock the command could not have seen.
const ReasonLocked = "is locked by another program"

// ReasonUpdatedTwice is the conflict of a file that two writers took to the same content, as when both add one to a count.
const ReasonUpdatedTwice = "got the same change from someone else, and one of the two would be lost"

// ReasonEntangled is the conflict of a file of a database or a repository, whose other files the command changed.
const ReasonEntangled = "was changed, and the command's changes to that database or repository fit only its earlier state"

// ReasonMixed is the conflict of a directory of installed packages, which is only sound as one install left it.
const ReasonMixed = "was changed by another install, and the two would leave a mix of packages"

// ReasonGitLock is the conflict of the lock file of a git that is changing the same file.
const ReasonGitLock = "shows that a git is at work there; let it finish, or remove that file if none is running"

// ReasonForeign is the conflict of a path that this user could not restore.
const ReasonForeign = "has another owner or group, or an ACL that names one, so it could not be put back"

// The conflicts of a path that someone has changed.
const (
	ReasonDeleted     = "was deleted"
	ReasonNoDirectory = "its directory is gone"
	ReasonModified    = "was modified"
	ReasonAdjusted    = "its mode, owner or attributes were changed"
)

// HasWriter reports whether the regular file at path is open for writing.
func HasWriter(cursor *safefs.Cursor, path string) bool {
	file, err := cursor.Open(path, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.HasWriter()
}

// Prune drops the directories that a change set leaves as they are and that
// hold no change. It reuses the slice.
func Prune(changes []Change) []Change {
	kept := len(changes)
	for i := len(changes) - 1; i >= 0; i-- {
		change := changes[i]
		holdsChange := kept < len(changes) && Below(changes[kept].Path, change.Path)
		if holdsChange || !change.KeepsDir() || !change.Incidental || change.Before.Mtime != change.After.Mtime {
			kept--
			changes[kept] = change
		}
	}
	return changes[kept:]
}

// Split parts a change set in two: the chosen paths with all below them, and the
// rest, which comes first. A directory above a chosen path is made with the rest,
// and removed with the chosen.
func Split(changes []Change, chosen func(path string) bool) (rest, splitOff []Change) {
	changes = PageInAny(changes, func(c Change) bool { return chosen(c.Path) })
	whole, above := make([]bool, len(changes)), map[string]bool{}
	for i, top := 0, ""; i < len(changes); i++ {
		name := changes[i].Path
		if whole[i] = top != "" && Below(name, top); whole[i] || !chosen(name) {
			continue
		}
		for whole[i], top = true, name; name != Root; above[name] = true {
			name = path.Dir(name)
		}
	}
	for i, change := range changes {
		standing := func(dir *Entry) Change { return Change{Path: change.Path, Before: dir, After: dir, Incidental: true} }
		switch {
		case whole[i]:
			splitOff = append(splitOff, change)
		case !above[change.Path]:
			rest = append(rest, change)
		case change.After.IsDir():
			rest, splitOff = append(rest, change), append(splitOff, standing(change.After))
		default:
			rest, splitOff = append(rest, standing(change.Before)), append(splitOff, change)
		}
	}
	return Prune(rest), splitOff
}

// Below reports whether the change path inner lies strictly below outer.
func Below(inner, outer string) bool {
	if outer == Root {
		return inner != Root
	}
	return len(inner) > len(outer) && inner[len(outer)] == '/' && inner[:len(outer)] == outer
}
