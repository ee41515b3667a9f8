package operation

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot"
)

// overdue has a live command's protected changes that could not be taken back yet, as while it keeps the file open.
// Its calls on those paths are refused, and all that it wrote there is taken back at the first checkpoint that can.
type overdue struct {
	mu sync.Mutex
	// paths are absolute, and steps has the operations that changed them, oldest first.
	paths []string
	steps []overdueStep
}

type overdueStep struct {
	op    snapshot.Operation
	paths []string // These are named as in an effect.
}

func (o *overdue) add(op snapshot.Operation, paths []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range paths {
		if absolute := op.Absolute(name); !slices.Contains(o.paths, absolute) {
			o.paths = append(o.paths, absolute)
		}
	}
	o.steps = append(o.steps, overdueStep{op, paths})
}

// concerns reports whether a path is overdue, or lies above one that is.
func (o *overdue) concerns(absolute string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.paths, func(name string) bool { return safefs.Within(name, absolute) })
}

func (o *overdue) has(absolute string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Contains(o.paths, absolute)
}

func (o *overdue) pending() (paths []string, steps []overdueStep) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.paths), slices.Clone(o.steps)
}

// follow notes a later operation's changes at the overdue paths.
func (o *overdue) follow(op snapshot.Operation, changes snapshot.ChangeSet) {
	var paths []string
	if known, _ := o.pending(); len(known) == 0 {
		return
	}
	for effect := range changes.Effects() {
		if o.has(op.Absolute(effect.Path)) {
			paths = append(paths, effect.Path)
		}
	}
	if paths != nil {
		o.add(op, paths)
	}
}

// keep leaves only the first steps, since the others have been taken back.
func (o *overdue) keep(steps int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.steps = o.steps[:steps]; steps == 0 {
		o.paths = nil
	}
}

// notOverdue leaves out the effects that will be taken back anyway. A review would take what they replace for the user's own content.
func (j *Judge) notOverdue(effects iter.Seq[snapshot.Effect]) iter.Seq[snapshot.Effect] {
	paths, _ := j.overdue.pending()
	if len(paths) == 0 {
		return effects
	}
	return func(yield func(snapshot.Effect) bool) {
		for effect := range effects {
			if !slices.Contains(paths, snapshot.Operation{Workspace: j.Request.Workspace}.Absolute(effect.Path)) && !yield(effect) {
				return
			}
		}
	}
}

// postpone has a live command's protected changes taken back later, and returns the error to report now.
func (j *Judge) postpone(op snapshot.Operation, g protectedChanges, cause error) error {
	if !j.retries || len(g.findings) == 0 {
		return notTakenBack(op, cause)
	}
	j.overdue.add(op, g.paths())
	return fmt.Errorf("the change to %s would take effect outside the sandbox, and is taken back and held as soon as that is possible (%w)", g.name(1), cause)
}

// takeBackOverdue tries again, newest change first. What the files had last becomes a held operation each.
func (l *live) takeBackOverdue(last bool) {
	paths, steps := l.judge.overdue.pending()
	files := map[string]setting{}
	for _, absolute := range paths {
		if file, err := readSetting(absolute); err == nil {
			files[absolute] = file
		}
	}
	for i, step := range slices.Backward(steps) {
		dropped := snapshot.Operation{ID: api.NewID(), State: snapshot.StateDiscarded, Reason: "it would take effect outside the sandbox, and was made while the file was in use"}
		if err := l.judge.takeBack(step.op, step.paths, dropped); err != nil {
			if last {
				l.notices.tell(notTakenBack(step.op, err).Error())
			}
			return
		}
		l.judge.overdue.keep(i)
	}
	for absolute, file := range files {
		if err := l.holdSetting(absolute, file); err != nil {
			l.notices.tell(fmt.Sprintf("took back the change to %s, which could not be held (%v); `clawrun log` has it as discarded", display.Word(absolute), err))
		}
	}
}
