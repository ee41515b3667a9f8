package report

import (
	"errors"
	"fmt"
	"syscall"

	"clawrun/snapshot"
)

// PartlyApplied explains an apply that stopped half way, which the next one finishes.
func PartlyApplied(cause error) error {
	return fmt.Errorf("%w; remove the cause, and the next command or rollback in this workspace will finish the change first", cause)
}

// RemedyFor says what the user can do about an error of the store.
func RemedyFor(cause error) string {
	switch remedy := databaseRemedy(cause); {
	case remedy != "":
		return remedy
	case errors.Is(cause, syscall.ENOSPC), errors.Is(cause, syscall.EDQUOT), errors.Is(cause, snapshot.ErrReserve):
		return "the user can free some space on that disk outside clawrun (history's, with `clawrun gc --older-than 1d`), and then try again"
	case errors.Is(cause, snapshot.ErrDamaged):
		return "put the store's blobs directory back as it was, from a backup if need be; `clawrun fsck` names the paths that are affected, which a rollback can leave out with --except"
	case errors.Is(cause, syscall.EROFS), errors.Is(cause, syscall.EACCES), errors.Is(cause, syscall.EPERM):
		return "make that path writable, and try again"
	default:
		return "remove the cause, and try again"
	}
}

// Unrecorded explains why an operation could not be journaled.
func Unrecorded(cause error) error {
	return fmt.Errorf("it could not be recorded (%w); %s", cause, RemedyFor(cause))
}

// ChangesOf reads the changes of an operation, and explains a failure.
func ChangesOf(store *snapshot.Store, op snapshot.Operation) (snapshot.ChangeSet, error) {
	changes, err := store.Changes(op.ID)
	return changes, Unreadable(op, err)
}

// Unreadable explains why an operation's changes could not be read. It returns nil if cause is nil.
func Unreadable(op snapshot.Operation, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("cannot read the changes of %s (%w); %s", op.ID, cause, RemedyFor(cause))
}
