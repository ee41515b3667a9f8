// Package apply makes a change set real, wholly or not at all. Commit, rollback,
// approval and recovery all go through Run, in one order on disk:
//
//	build and sync the new entries -> intent -> swap them in -> sync directories
//
// All that can run out of space happens before the intent. After it, each path
// changes in one rename, so a crash leaves each path old or new, and a failure
// is undone by the same renames backwards.
//
// Other programs go on writing meanwhile. An append goes into the real inode. A file
// that is replaced is leased across its rename, and then watched for a late writer.
package apply

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// ErrTorn means that a failure could not be undone. The intent still stands.
var ErrTorn = errors.New("the workspace is only partly changed")

// ConflictError means that a path changed after it was read. Nothing was applied.
type ConflictError struct {
	tree.Conflict
	Job int
}

func (e *ConflictError) Error() string { return strconv.Quote(e.Path) + " " + e.Reason }

// Job is a change set to apply to one root.
type Job struct {
	Root *safefs.Dir
	// Changes has Before entries fresh from Root, and all content saved in Blobs.
	Changes []tree.Change
	Blobs   *blob.Store
	Owners  tree.Owners
	// Scratch is an empty directory on Root's volume. What is replaced ends up there.
	Scratch *safefs.Dir
	// Donor, if set, holds every new entry at its path, and gives up those that it can.
	Donor *safefs.Dir
	// Trash, if set, may hold some of the new entries, and gives them up.
	Trash *Trash
	// Kept holds inodes that lost some of their names, to link back to.
	Kept *safefs.Dir
	// Vast means that Root may be as large as a home, so that only a part of it is searched for a file's other names.
	Vast bool
	// Undoing means that the changes take an operation back, and need not be reversible themselves.
	Undoing bool
	// Again means that a run of these changes was taken back, which has moved change times.
	Again bool
	// Resuming means that a crash interrupted these changes, so a file's writer is no reason to stop.
	Resuming bool
	// Displaced gets the files that a late writer could still reach, and must close them.
	Displaced func(Displaced)
	// BeforeStep is called before each step, and can fail it.
	BeforeStep func(step string) error
}

// swap replaces a path, with all below it, in one rename. One that starts with the head
// of a page stands for several, which singles returns, and its staging place is their directory.
type swap struct {
	changes []tree.Change // The change of the path itself comes first, then those below it.
	// The staging place is where the new entry waits, and where the old one goes.
	stagingRoot *safefs.Dir
	stagingPath string
	moved       bool // The staging place is the entry's old place in the root.
	donated     bool // The staging place is the new entry's place in the donor.
	filled      bool // The new entry came from the trash, and need not be built.
}

// stagedPath returns where a change's entry lies while it is in the staging place.
func (s swap) stagedPath(change tree.Change) string {
	if s.isPage() {
		dir, _ := path.Split(s.changes[0].Path)
		return s.stagingPath + "/" + change.Path[len(dir):]
	}
	return s.stagingPath + change.Path[len(s.changes[0].Path):]
}

type run struct {
	Job
	swaps   []swap
	inPlace []tree.Change
	links   links
	swapped int                     // This counts single swaps.
	open    map[string]*safefs.Node // These are the leased old files, by path.
	locks   []string                // The run holds the git locks at these paths.

	foreign   []tree.Change // These take away a file that this user could not make again.
	newlyKept []uint64

	overwrites []tree.Change
	appends    map[string]bool // These overwrites only add to the end of the file.
	// These count the overwrites that have begun, and those that have ended.
	overwritten, completed int
}

// Run applies the jobs, all or none. intent makes the decision durable, and no
// root is touched until it returns.
//
// For each job, it returns the paths that had to be restored as separate copies,
// because the files that they were hard links to have changed or gone.
func Run(jobs []Job, intent func() error) (unlinked [][]string, err error) {
	runs := make([]*run, len(jobs))
	for i, job := range jobs {
		runs[i] = &run{Job: job, open: map[string]*safefs.Node{}, appends: map[string]bool{}}
		defer func() {
			// After a panic or a torn run, recovery needs the links.
			if (err != nil || unlinked != nil) && !errors.Is(err, ErrTorn) {
				runs[i].releaseForeign(err == nil)
			}
		}()
		defer runs[i].closeFiles()
		defer runs[i].unlockGitFiles()
	}
	// each also returns how many runs it came to.
	each := func(step func(*run) error) (int, error) {
		for i, r := range runs {
			if err := step(r); err != nil {
				if conflict, is := errors.AsType[*ConflictError](err); is {
					conflict.Job = i
				}
				return i + 1, err
			}
		}
		return len(runs), nil
	}
	for _, step := range []func(*run) error{(*run).plan, (*run).checkOverwrites, (*run).build, (*run).syncNew, (*run).verifyUntouched} {
		if _, err := each(func(r *run) error { return cmp.Or(step(r), r.BeforeStep("prepare")) }); err != nil {
			return nil, err
		}
	}
	if _, err := each((*run).keepForeign); err != nil {
		return nil, err
	}
	if err := intent(); err != nil {
		return nil, err
	}
	if begun, err := each((*run).forward); err != nil {
		for _, r := range slices.Backward(runs[:begun]) {
			if undoErr := r.backward(); undoErr != nil {
				return nil, fmt.Errorf("%w: %w, and then %w", ErrTorn, err, undoErr)
			}
		}
		return nil, err
	}
	for _, r := range runs {
		r.handOverOld()
		r.settleLinks()
		r.announceWrites()
		unlinked = append(unlinked, r.links.unlinked)
	}
	return unlinked, nil
}

func (r *run) plan() error {
	moves, vacated := tree.WholeMoves(r.Changes), map[int]bool{}
	for _, from := range moves {
		vacated[from] = true
	}
	donated := r.donated()
	for i := 0; i < len(r.Changes); {
		first := r.Changes[i]
		if first.InPlace() {
			r.inPlace = append(r.inPlace, first)
			i++
			continue
		}
		s := swap{changes: r.Changes[i:tree.Subtree(r.Changes, i)], stagingRoot: r.Scratch, stagingPath: strconv.Itoa(i)}
		from, isMove := moves[i]
		switch {
		case vacated[i]:
		case isMove:
			s.stagingRoot, s.stagingPath, s.moved = r.Root, r.Changes[from].Path, true
			r.swaps = append(r.swaps, s)
		case first.Overwrite:
			r.overwrites = append(r.overwrites, first)
		default:
			if first.After != nil && donated(i) {
				s.stagingRoot, s.stagingPath, s.donated = r.Donor, first.Path, true
			}
			if err := r.checkForeign(s); err != nil {
				return err
			}
			if s.isPage() {
				if err := makeDir(r.Scratch, s.stagingPath, nil); err != nil {
					return err
				}
			}
			r.swaps = append(r.swaps, s)
		}
		i += len(s.changes)
	}
	slices.SortStableFunc(r.swaps, func(a, b swap) int { return a.rank() - b.rank() })
	return nil
}

func (r *run) forward() error {
	mover := r.newMover()
	defer mover.close()
	if err := r.lockGitFiles(mover.workspace); err != nil {
		return err
	}
	if err := r.leaseAhead(mover.workspace); err != nil {
		return err
	}
	for _, s := range r.singleSwaps {
		if err := r.BeforeStep("swap"); err != nil {
			return err
		}
		if err := r.swapLeased(mover, s); err != nil {
			return err
		}
	}
	if err := r.verifyDisplaced(); err != nil {
		return err
	}
	for _, change := range r.overwrites {
		if err := r.BeforeStep("overwrite"); err != nil {
			return err
		}
		if err := r.overwrite(mover.workspace, change); err != nil {
			return err
		}
	}
	r.unlockGitFiles()
	mover.restoreAccessTimes(r.Changes)
	for _, change := range r.inPlace {
		if err := r.BeforeStep("attributes"); err != nil {
			return err
		}
		if err := mover.adjust(change, change.Before, change.After); err != nil {
			return err
		}
	}
	if err := r.BeforeStep("sync"); err != nil {
		return err
	}
	return r.syncWorkspace()
}

func (r *run) backward() error {
	mover := r.newMover()
	defer mover.close()
	for s := range r.swappedBackward {
		if err := r.BeforeStep("undo"); err != nil {
			return err
		}
		if err := mover.swap(s, s.changes[0].After != nil, s.changes[0].Before != nil); err != nil {
			return err
		}
	}
	r.closeFiles()
	r.handOverNew()
	for i, change := range r.overwrites[:r.overwritten] {
		if err := r.undoOverwrite(mover.workspace, change, i < r.completed); err != nil {
			return err
		}
	}
	r.unlockGitFiles()
	for _, change := range r.inPlace {
		var replaced *ConflictError
		if err := mover.adjust(change, change.After, change.Before); err != nil && !errors.As(err, &replaced) {
			return err
		}
	}
	return r.syncWorkspace()
}
