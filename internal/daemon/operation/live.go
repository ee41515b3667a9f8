package operation

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/report"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// live is the mode of a command that writes to the real files. Its changes are judged once they are made, and taken back if they must wait.
type live struct {
	*execution
	recording *snapshot.Recording
	// pidFiles has the lock and PID files that the command has made, which history may not have yet.
	pidFiles sync.Map
	// check is reused for a second at most, since what it remembers goes out of date.
	check atomic.Pointer[hostCheck]
	calls *callJudge
	// judging is locked while a checkpoint is made and judged. The command's calls wait for that.
	judging sync.RWMutex

	mu         sync.Mutex
	unreviewed []snapshot.Operation
	// services are those that the command had reached by its last checkpoint.
	services []string
}

func (c *execution) beginLive(work sandbox.Work) (err error) {
	l := &live{execution: c}
	if l.recording, err = c.service.Store.Record(c.operation(snapshot.ModeLive), c.LiveRoots(), l); err != nil {
		return report.Unrecorded(err)
	}
	c.mode = l
	c.showHome(false)
	guarded := guardedRecorder{l, c.NewGuard()}
	recorder := overdueRecorder{guarded, guarded}
	// An agent's writes are judged whole and afterwards, since one call of an edit, such as a rename over the old file, looks like a loss.
	// So are a plain command's, which is live only for speed, and must be held where a staged one would be.
	if c.agent != nil {
		recorder.next = agentRecorder{guarded}
	} else if c.plain == nil {
		l.calls = c.judge.newCallJudge()
	}
	work.Live, c.judge.retries = &sandbox.Live{Recorder: recorder, ReadOnly: guarded.guard.ReadOnly(), Redactor: c.envRedactor(), Appends: l.appendRecorder(recorder)}, true
	c.Plan.Command.Setenv(api.LiveVariable, "1")
	c.process, err = c.lease.Prepare(c.Request.ID, work)
	return err
}

// UnderWay implements snapshot.Watcher.
func (l *live) UnderWay() []string { return l.process.UnderWay() }

// Recorded implements snapshot.Watcher.
func (l *live) Recorded(op snapshot.Operation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unreviewed = append(l.unreviewed, op)
}

// settle has nothing to commit, since the changes are in the workspace already.
func (l *live) settle(at checkpoint) (snapshot.Operation, error) {
	l.judging.Lock()
	defer l.judging.Unlock()
	changes := l.collect(at)
	err := l.judgeChanges(changes)
	if l.takeBackOverdue(at.last); at.last {
		l.judge.endRefWriting(changes.err == nil)
	}
	return changes.op, err
}

// recorded is a checkpoint whose changes have been journaled, unless err says why not.
type recorded struct {
	checkpoint
	op  snapshot.Operation
	err error
	// unreviewed also has the operations that the store made meanwhile, before others changed the same paths.
	unreviewed []snapshot.Operation
}

func (l *live) collect(at checkpoint) recorded {
	r, services := recorded{checkpoint: at}, l.reach().Services()
	if at.last {
		r.op, r.err = l.recording.Close(at.exitCode)
	} else {
		r.op, r.err = l.recording.Checkpoint(at.argv, at.exitCode)
	}
	if r.err != nil {
		r.err = fmt.Errorf("the command's changes are in the workspace, but not yet in history (%w); %s, and clawrun adds them when it next starts", r.err, report.RemedyFor(r.err))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	r.unreviewed, l.unreviewed, l.services = l.unreviewed, nil, services
	return r
}

// judgeChanges takes back the changes that need approval although no single call showed it. It returns the command's error.
func (l *live) judgeChanges(changes recorded) error {
	if refusal := l.calls.takeRefusal(); refusal.Decision != "" {
		if _, err := l.service.Store.Amend(cmp.Or(changes.op.ID, l.Request.ID), refusal); err != nil {
			slog.Warn("could not record a refusal", "op", l.Request.ID, "error", err)
		}
	}
	err := changes.err
	for _, segment := range changes.unreviewed {
		whole := changes.last && segment.ID == l.Request.ID && !segment.Continued
		failure := l.judge.review(segment, whole)
		if held, is := errors.AsType[*api.Failure](failure); is && whole && err == nil {
			err = held
		} else if failure != nil {
			l.notices.tell(failure.Error())
			l.notices.noteHold(api.AsFailure(failure).Hold)
			if is && !changes.last {
				_ = l.caller.Send(api.Reply{Notice: held.Notice}) // A background job has no client to send to.
			}
		}
	}
	return err
}

func (l *live) idle() bool {
	if paths, _ := l.judge.overdue.pending(); len(paths) > 0 || l.recording.Busy() || l.gate.Busy() || l.contacts.requests.HasWrites() {
		return false
	}
	services := l.reach().Services()
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unreviewed) == 0 && !slices.ContainsFunc(services, func(service string) bool { return !slices.Contains(l.services, service) })
}

func (l *live) discard(cause error) { l.recording.Discard(cause.Error()) }

func (l *live) salvage(cause error) error {
	_, err := l.job.settle(checkpoint{last: true})
	return errors.Join(fmt.Errorf("%w; what the command had written is in the workspace and in history, so run it again or roll it back", cause), err)
}

func (*live) afterPanic(cause error) error {
	return fmt.Errorf("%w; the command's changes are in the workspace, and may not have been judged, so tell the user, who can find them in `clawrun log`", cause)
}

// copyOut copies files to the host's /tmp, and records those that it overwrites as a separate operation.
func (l *live) copyOut() {
	var stage *snapshot.Stage
	op := l.operation(snapshot.ModeStaged)
	op.ID = api.NewID()
	l.notices.tell(l.files.Finish(func(hostDir string) (_ *safefs.Dir, err error) {
		if stage == nil {
			if stage, err = l.service.Store.Begin(op, nil); err != nil {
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
		_, err = apply(stage, true)
	}
	if err != nil {
		l.notices.tell(err.Error())
	}
}
