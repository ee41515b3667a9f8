package operation

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"clawrun/internal/base/panics"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/daemon/report"
	"clawrun/snapshot"
)

// job makes a command's operations, one at a time. A command that goes on, such as a
// server or an interactive shell, has many.
type job struct {
	*execution
	// settling is locked while an operation is being made, and ended is closed after the last operation.
	settling sync.Mutex
	ended    chan struct{}
	// serves is set once the command's writes are committed while it is still running.
	serves atomic.Bool
	// prompts is set for a shell that tells of each line, and lastLine is the latest of those.
	prompts  atomic.Bool
	lastLine atomic.Value
}

// settle makes an operation of what has been written since the last.
func (j *job) settle(at checkpoint) (_ snapshot.Operation, err error) {
	if !j.takeTurn(at.last) {
		return snapshot.Operation{}, nil
	}
	defer j.settling.Unlock()
	at.argv = maskArguments(at.argv)
	if at.exitCode != nil {
		j.contacts.requests.Flush()
	}
	j.notices.attempt(func() { j.settleInstalls(at) })
	defer j.collectDatabases(at)() // They stay locked after a panic too, so that a hold takes their changes back.
	defer func() {
		if _, panicked := errors.AsType[*panics.Error](err); panicked {
			err = j.mode.afterPanic(err)
		}
	}()
	defer panics.Recover(&err)
	op, err := j.mode.settle(at)
	return j.withDeletions(op), j.withNotUndone(err)
}

// takeTurn locks settling, unless the command's last operation has been made.
func (j *job) takeTurn(last bool) bool {
	j.settling.Lock()
	select {
	case <-j.ended:
		j.settling.Unlock()
		return false
	default:
	}
	if last {
		close(j.ended)
		j.contacts.requests.Drain(lastBytes)
	}
	return true
}

// A staged command counts as a server once it has listened for serverAge. visitAge is
// enough when another command arrives, and stopping it also makes it count.
const (
	serverAge = 10 * time.Second
	visitAge  = time.Second
)

// These are the bounds of the pause between two operations of a job.
const (
	shortest      = 500 * time.Millisecond
	longestStaged = 4 * time.Second
	longestLive   = 30 * time.Second
)

// follow makes operations of what a long-running command writes, until it has ended.
func (j *job) follow() {
	if j.agent != nil {
		j.agent.follow()
		return
	}
	for pause, due := shortest, time.Now().Add(shortest); ; {
		select {
		case <-j.ended:
			return
		case <-time.After(shortest):
		}
		if j.noticeServer(serverAge); !j.serves.Load() || time.Now().Before(due) {
			continue
		}
		started := time.Now()
		// A job that writes all the time gets fewer and larger operations.
		if !j.catchUp() {
			pause = shortest
		} else if pause = min(2*pause, longestLive); j.Staged {
			pause = min(pause, longestStaged)
		}
		due = time.Now().Add(pause - shortest + 10*time.Since(started))
	}
}

func (j *job) noticeServer(age time.Duration) {
	if j.serves.Load() || j.Request.DryRun || j.prompts.Load() {
		return
	}
	for port, since := range j.process.Ports() {
		if time.Since(since) >= age && j.serves.CompareAndSwap(false, true) && j.Staged {
			j.learn(fmt.Sprintf("the command keeps listening on port %d", port))
		}
	}
}

// learn remembers to run the command live next time, and tells the client what it means for a staged command to keep running.
func (j *job) learn(what string) {
	if len(j.Plan.Sandbox.Files.Roots) == 0 {
		return
	}
	what += "; what it writes from now on is committed as further operations, but it may not see later edits"
	if j.couldBeLive() {
		j.service.LiveCommands.Learn(j.key())
		what += "; start it again, and it will"
	}
	j.notices.tell(what)
}

// catchUp makes an operation of what is new, and reports whether there was anything.
func (j *job) catchUp() bool {
	if j.mode.idle() {
		return false
	}
	op, err := j.settle(checkpoint{})
	if err != nil {
		j.notices.tellOnce(err.Error())
	}
	return op.ID != "" || err != nil
}

func (j *job) flush() {
	if j.noticeServer(visitAge); j.serves.Load() {
		j.catchUp()
	}
}

// prompt ends the operation of one line of an interactive shell.
func (j *job) prompt(entry string, status int) {
	first := j.prompts.CompareAndSwap(false, true)
	repeated := j.lastLine.Swap(entry) == entry
	argv, exitCode := []string{"bash", "-c", livemode.Line(entry)}, &status
	if first || repeated || entry == "" {
		argv, exitCode = nil, nil
	}
	ended := time.Now()
	op, err := j.settle(checkpoint{argv: argv, exitCode: exitCode})
	if argv != nil {
		j.contacts.beginLine(ended)
	}
	if err != nil {
		j.notices.tell(err.Error())
	} else if op.Summary != (snapshot.Summary{}) {
		j.caller.Notify(nil, new(report.Operation(op)))
		time.Sleep(20 * time.Millisecond) // This lets clawrun's message appear before the next prompt.
	}
}

// detach lets what a command left running go on without its client.
func (j *job) detach() {
	stopping, done := j.caller.Detach()
	j.notices.detach()
	j.serves.Store(true)
	panics.Go(func() {
		defer done()
		defer j.service.leave(j.execution)
		defer context.AfterFunc(stopping, func() { j.process.Signal(syscall.SIGTERM) })()
		exit, err := j.process.Wait()
		if s, is := j.mode.(*staged); is && j.process.OverDisk() {
			err = s.discardOverDisk()
		} else if _, failure := j.settle(checkpoint{last: true, quiescent: exit.Quiescent}); failure != nil {
			err = failure
		}
		if err != nil {
			j.notices.tell(err.Error())
		}
	})
}
