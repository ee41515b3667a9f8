package operation

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/hostuse"
	"clawrun/internal/policy/effects"
	"clawrun/snapshot"
)

// guardedRecorder refuses what a staged command would have held, and records the rest.
type guardedRecorder struct {
	*execution
	guard *effects.Guard
}

// hiddenInRoots returns absolute patterns.
func (c *execution) hiddenInRoots() (hidden []string) {
	for _, root := range c.plan.Sandbox.Files.Roots {
		_, patterns := c.lease.Masks(root)
		for _, pattern := range patterns {
			hidden = append(hidden, path.Join(root, pattern))
		}
	}
	return hidden
}

func (c *execution) newGuardedRecorder() guardedRecorder {
	return guardedRecorder{c, effects.NewGuard(c.scope(), c.hidden(), c.service.userOwns)}
}

func (g guardedRecorder) unless(refused, absolute string, record func() error) error {
	if refused != "" {
		g.trial.refusals.add(absolute)
		g.tellOnce(fmt.Sprintf("refused to change %s (%s), since a live command's changes cannot wait for approval; "+
			"make that change in a command of its own, with no & and outside an interactive shell", absolute, refused))
		return syscall.EPERM
	}
	err := g.service.Store.NoteRefWriter(g.request.ID, absolute, g.plan.Sandbox.Files.Roots)
	if err == nil {
		err = record()
	}
	if errors.Is(err, snapshot.ErrForeign) {
		g.tellOnce(fmt.Sprintf("refused to change %s, which %v; the user can change it outside clawrun", absolute, snapshot.ErrForeign))
		return syscall.EPERM
	} else if errors.Is(err, syscall.ENOSPC) || errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, snapshot.ErrReserve) {
		g.tellOnce(fmt.Sprintf("refused to change %s, since it could not be saved first (%v); %s", absolute, err, remedyFor(err)))
	}
	if errors.Is(err, snapshot.ErrReserve) {
		return syscall.ENOSPC
	}
	return err
}

// Create implements sandbox.Recorder.
func (g guardedRecorder) Create(absolute string) error {
	if err := g.spareOnWrite(absolute, false); err != nil {
		return err
	}
	g.calls.making(absolute)
	return g.unless(g.guard.Create(absolute), absolute, func() error { return g.recording.Create(absolute) })
}

// Write implements sandbox.Recorder.
func (g guardedRecorder) Write(absolute string) error {
	if err := g.spareOnWrite(absolute, hostuse.IsPIDFile(absolute)); err != nil {
		return err
	}
	g.calls.making(absolute)
	return g.unless(g.guard.Write(absolute), absolute, func() error { return g.recording.Write(absolute) })
}

// Remove implements sandbox.Recorder.
func (g guardedRecorder) Remove(absolute string) error {
	if err := g.spareOnRemoval(absolute); err != nil {
		return err
	}
	if err := g.calls.judge(absolute, func(c *effects.Case) []effects.Harm { return c.Removing(absolute) }); err != nil {
		return err
	}
	return g.unless(g.guard.Remove(absolute), absolute, func() error { return g.recording.Remove(absolute) })
}

// Adjust implements sandbox.Recorder.
func (g guardedRecorder) Adjust(absolute string, byDescriptor bool) error {
	return g.unless(g.guard.Create(absolute), absolute, func() error { return g.recording.Adjust(absolute, byDescriptor) })
}

// Link implements sandbox.Recorder. A second name would be a way round the guard.
func (g guardedRecorder) Link(source, absolute string) error {
	if err := g.spareOnWrite(absolute, false); err != nil {
		return err
	}
	refused := g.guard.Create(absolute)
	if refused == "" && source != "" {
		refused = cmp.Or(g.guard.Move(source, absolute), g.guard.Write(source))
	}
	return g.unless(refused, absolute, func() error { return g.recording.Link(source, absolute) })
}

// Move implements sandbox.Recorder.
func (g guardedRecorder) Move(source, absolute string, exchange bool, rename func() error) error {
	if err := g.spareOnMove(source, absolute); err != nil {
		return err
	}
	atRisk := map[bool]string{true: source, false: absolute}[safefs.FileType(absolute) == 0]
	if err := g.calls.judge(atRisk, func(c *effects.Case) []effects.Harm { return c.Moving(source, absolute) }); err != nil {
		return err
	}
	g.calls.moving(source, absolute)
	refused := g.guard.Move(source, absolute)
	if refused == "" && exchange {
		refused = g.guard.Move(absolute, source)
	}
	return g.unless(refused, absolute, func() error { return g.recording.Move(source, absolute, exchange, rename) })
}

// UnderWay implements snapshot.Watcher.
func (c *execution) UnderWay() []string { return c.process.UnderWay() }

// Recorded implements snapshot.Watcher.
func (c *execution) Recorded(op snapshot.Operation) {
	c.notes.Lock()
	defer c.notes.Unlock()
	c.unreviewed = append(c.unreviewed, op)
}

// settleLive cuts the recording, and takes back what only its content shows to be always held.
func (c *execution) settleLive(argv []string, exitCode *int, last bool) (op snapshot.Operation, err error) {
	if last {
		op, err = c.recording.Close(exitCode)
	} else {
		op, err = c.recording.Checkpoint(argv, exitCode)
	}
	cut := err == nil
	if err != nil {
		err = fmt.Errorf("the command's changes are in the workspace, but not yet in history (%w); %s, and clawrun adds them when it next starts", err, remedyFor(err))
	}
	c.notes.Lock()
	recorded := c.unreviewed
	c.unreviewed = nil
	c.notes.Unlock()
	if refusal := c.calls.takeRefusal(); refusal.Decision != "" {
		if _, err := c.service.Store.Amend(cmp.Or(op.ID, c.request.ID), refusal); err != nil {
			slog.Warn("could not record a refusal", "op", c.request.ID, "error", err)
		}
	}
	for _, segment := range recorded {
		whole := last && segment.ID == c.request.ID && !segment.Continued
		failure := c.review(segment, whole)
		if held, is := errors.AsType[*api.Failure](failure); is && whole && err == nil {
			err = held
		} else if failure != nil {
			c.tell(failure.Error())
			if is && !last {
				_ = c.caller.Send(api.Reply{Notice: held.Notice}) // a job has no client
			}
		}
	}
	if last {
		c.endRefWriting(cut)
	}
	return op, err
}

// takeBack undoes an operation's changes at some paths, which become the operation aside.
func (c *execution) takeBack(op snapshot.Operation, paths []string, aside snapshot.Operation) error {
	locked, err := c.service.Store.Lock(op.Workspace, op.Roots...)
	if err != nil {
		return err
	}
	defer locked.Unlock()
	undo := snapshot.Operation{ID: api.NewID(), Kind: snapshot.KindRollback, User: op.User, Dir: op.Dir, Argv: []string{"rollback", op.ID}, Intent: "take back only what " + aside.ID + " holds"}
	return locked.TakeBack(op.ID, paths, undo, aside)
}

// settleFiles hands a live command's files off. An overwrite there becomes an operation of its own.
func (c *execution) settleFiles() {
	var stage *snapshot.Stage
	op := c.operation(snapshot.ModeStaged)
	op.ID = api.NewID()
	c.tell(c.files.Finish(func(hostDir string) (_ *safefs.Dir, err error) {
		if stage == nil {
			if stage, err = c.service.Store.Begin(op, nil); err != nil {
				return nil, err
			}
		}
		return stage.AddTransient(hostDir)
	}, false)...)
	if stage == nil {
		return
	}
	err := stage.Collect(nil, new(0))
	if err != nil {
		err = giveUp(stage, err)
	} else {
		_, err = commit(stage, true)
	}
	if err != nil {
		c.tell(err.Error())
	}
}
