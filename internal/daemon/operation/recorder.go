package operation

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/hostuse"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/loss"
	"clawrun/internal/policy/protected"
	"clawrun/snapshot"
)

// guardedRecorder refuses what a staged command would have held, and records the rest.
type guardedRecorder struct {
	*live
	guard *protected.Guard
}

// unless records a call, or refuses it if refused names what is protected at its path.
func (g guardedRecorder) unless(refused protected.Reason, absolute string, record func() error) error {
	if refused != "" {
		g.judge.refusals.add(absolute)
		why := "a live command's changes cannot wait for approval; make that change in a command of its own, with no & and outside an interactive shell"
		if g.agent != nil {
			why = "it would take effect outside the sandbox; make that change with a shell command, which is then held for the user to approve"
		}
		g.notices.tellOnce(fmt.Sprintf("refused to change %s (%s), since %s", absolute, refused, why))
		return syscall.EPERM
	}
	err := g.service.Store.NoteRefWriter(g.Request.ID, absolute, g.Plan.Sandbox.Files.Roots)
	if err == nil {
		err = record()
	}
	return g.explain(absolute, err)
}

// explain tells why a change could not be recorded, and returns the error for the call.
func (g guardedRecorder) explain(absolute string, err error) error {
	if errors.Is(err, snapshot.ErrForeign) {
		g.notices.tellOnce(fmt.Sprintf("refused to change %s, which %v; the user can change it outside clawrun", absolute, snapshot.ErrForeign))
		return syscall.EPERM
	} else if errors.Is(err, syscall.ENOSPC) || errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, snapshot.ErrReserve) {
		g.notices.tellOnce(fmt.Sprintf("refused to change %s, since it could not be saved first (%v); %s", absolute, err, report.RemedyFor(err)))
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
func (g guardedRecorder) Write(absolute string) error { return g.write(absolute, g.recording.Write) }

func (g guardedRecorder) write(absolute string, record func(string) error) error {
	if err := g.spareOnWrite(absolute, hostuse.IsPIDFile(absolute)); err != nil {
		return err
	}
	g.calls.making(absolute)
	return g.unless(g.guard.Write(absolute), absolute, func() error { return record(absolute) })
}

// Remove implements sandbox.Recorder.
func (g guardedRecorder) Remove(absolute string) error {
	if err := g.spareOnRemoval(absolute); err != nil {
		return err
	}
	if err := g.calls.judge(absolute, func(c *loss.Case) []loss.Harm { return c.Removing(absolute) }); err != nil {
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
	atRisk := absolute
	if safefs.FileType(absolute) == 0 {
		atRisk = source
	}
	if err := g.calls.judge(atRisk, func(c *loss.Case) []loss.Harm { return c.Moving(source, absolute) }); err != nil {
		return err
	}
	g.calls.moving(source, absolute)
	refused := g.guard.Move(source, absolute)
	if refused == "" && exchange {
		refused = g.guard.Move(absolute, source)
	}
	return g.unless(refused, absolute, func() error { return g.recording.Move(source, absolute, exchange, rename) })
}

func (l *live) hostCheck() *hostCheck {
	const fresh = time.Second
	check := l.check.Load()
	if check == nil || time.Since(check.begun) > fresh {
		check = l.service.newHostCheck(l.Plan.Sandbox.Files.Roots)
		l.check.Store(check)
	}
	return check
}

func (l *live) refuseFor(absolute, reason string) error {
	if reason == "" {
		return nil
	}
	l.notices.tellOnce(fmt.Sprintf("refused to change %s, which %s", display.Word(absolute), reason))
	return syscall.EPERM
}

// spareOnRemoval refuses a live call that would remove something that a program on the host depends on.
func (l *live) spareOnRemoval(absolute string) error {
	check := l.hostCheck()
	if err := l.refuseFor(absolute, cmp.Or(check.owner(absolute), check.use(absolute))); err != nil {
		return err
	}
	l.pidFiles.Delete(absolute)
	return nil
}

// spareOnWrite is like spareOnRemoval, for a call that creates a file or opens it for writing. A lock
// file may be opened, since programs do that just to lock it, and a live command sees the host's locks.
func (l *live) spareOnWrite(absolute string, replaces bool) error {
	check := l.hostCheck()
	if reason := check.owner(absolute); reason != "" && safefs.FileType(absolute) != 0 {
		return l.refuseFor(absolute, reason)
	} else if !hostuse.NamesProcess(absolute) {
		return nil
	}
	reason := check.use(absolute)
	if reason == "" {
		l.pidFiles.Store(absolute, true)
	} else if replaces {
		return l.refuseFor(absolute, reason)
	}
	return nil
}

// spareOnMove checks both ends of a rename in the same way.
func (l *live) spareOnMove(source, absolute string) error {
	if err := l.spareOnRemoval(source); err != nil {
		return err
	}
	switch {
	case safefs.FileType(source) == syscall.S_IFDIR:
		return l.refuseFor(source, l.hostCheck().dirOwner(source))
	case safefs.FileType(absolute) == syscall.S_IFSOCK:
		return l.spareOnRemoval(absolute)
	default:
		return l.spareOnWrite(absolute, true)
	}
}
