// Package operation carries out what clients ask for, with the sandbox and the store.
package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/docker/go-units"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/internal/base/steps"
	"clawrun/internal/config/settings"
	"clawrun/internal/daemon/browsers"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/daemon/tmpsync"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/runs"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Service is the daemon's work, without its socket.
type Service struct {
	Store        *snapshot.Store
	Sandbox      *sandbox.Runtime
	Grants       *grants.Store
	Browsers     *browsers.Manager
	Planner      *access.Planner
	LiveCommands *livemode.Memory
	Runs         *runs.Store
	Reports      string   // the directory for those of delegations
	Sealed       []string // the state directories
	Settings     string   // the path of their file
	Programs     string   // the directory of clawrun's own
	OneID        bool     // the user is not root

	history  atomic.Pointer[settings.History]
	handoffs tmpsync.Memory
	mu       sync.Mutex
	running  []*execution
	edits    []*edit
	notes    map[string][]string // from jobs, for each workspace's next command
}

// Caller is the client of a running command.
type Caller struct {
	PID          int
	Passed       []int // descriptors, which Run closes
	Signals      <-chan syscall.Signal
	Terminal     func(master int)
	Stopped      func()
	BrokeredCall func(errand *api.BrokeredCall, fds []int)
	// Notify passes on lines, or the operation of one line of a shell.
	Notify func(lines []string, op *api.Operation)
	// Send passes on any other reply before the last.
	Send func(api.Reply) error
	// Detach keeps the daemon from leaving until done is called. stopping ends when it is told to.
	Detach func() (stopping context.Context, done func())
}

// execution is one command, from its admission until its last process has ended.
type execution struct {
	service *Service
	request *api.Run
	caller  Caller
	steps   *steps.Timer
	line    string // what the agent wrote, if that is known
	text    shellparse.Text
	trial   *trial
	verdict snapshot.Verdict // on its text
	hidden  func() []string  // the absolute patterns of what is hidden in its roots
	plan    *access.Plan
	lease   *sandbox.Lease
	files   *tmpsync.Transfer
	process *sandbox.Process
	// It has one of these two.
	stage     *snapshot.Stage
	recording *snapshot.Recording
	calls     *callJudge
	host      hostState

	progress    snapshot.Progress
	settling    sync.Mutex
	ended       chan struct{} // closed by its last operation
	serves      atomic.Bool   // its writes become operations as it goes
	prompts     atomic.Bool   // it is a shell that tells of each line
	lastLine    atomic.Value
	refusedHost atomic.Pointer[reach.Denial]
	told        sync.Map
	underReview sync.Map // the IDs of its operations that are being judged
	toldCount   atomic.Int32

	notes               sync.Mutex // guards the rest
	finishing, detached bool
	last                []string // the lines for the final reply
	errandHosts         []string
	unreviewed          []snapshot.Operation
}

// Run is an operation's whole life: admit, run, collect, judge, commit. When ctx
// ends, the command is killed, and what it wrote is committed as in a plain shell.
func (s *Service) Run(ctx context.Context, request *api.Run, caller Caller) (reply api.Reply, err error) {
	c, err := s.admit(request, caller)
	if err == nil {
		err = c.start()
	}
	if ipc.CloseAll(caller.Passed); err != nil {
		return reply, err
	}

	c.steps.Done("start the command")
	ran, err := c.wait(ctx)
	c.steps.Done("run")
	var ended []string
	c.attempt(func() { ended = s.endDelegations() })
	c.notes.Lock()
	c.finishing, c.last = true, slices.Concat(s.takeNotes(request.Workspace), ended, ran.notes())
	c.notes.Unlock()

	stop := reportProgress(&c.progress, func(p api.Progress) { _ = caller.Send(api.Reply{Progress: &p}) })
	defer stop()
	var op snapshot.Operation
	switch {
	case err != nil:
		err = c.salvage(err)
	case ran.overDisk && c.stage != nil:
		err = c.discardOverDisk()
	default:
		op, err = c.conclude(ran)
	}
	c.steps.Done("commit")
	c.notes.Lock()
	reply.Notes, reply.Detached = c.last, ran.goesOn
	c.notes.Unlock()
	if ran.goesOn {
		c.detach()
	} else {
		c.leave()
	}
	if err != nil {
		return reply, err
	}
	reply.Ran = &api.Ran{Operation: viewOf(op), Code: ran.Code, TimedOut: errors.Is(ran.cutShort, errTimedOut), Obstacles: ran.obstacles}
	if request.DryRun {
		var changes snapshot.ChangeSet
		if changes, err = s.changesOf(op); err == nil {
			err = sendChanges(caller.Send, changes.Outline())
		}
	}
	return reply, err
}

// conclude makes the operation of a command that has ended, whatever it left running.
func (c *execution) conclude(ran outcome) (snapshot.Operation, error) {
	c.attempt(func() {
		if c.recording != nil {
			c.settleFiles()
			return
		}
		c.settling.Lock()
		defer c.settling.Unlock()
		c.tell(c.files.Finish(c.stage.AddTransient, c.request.DryRun)...)
	})
	if c.recording == nil && len(ran.Left) > 0 {
		c.learn("the command left " + strings.Join(ran.Left, ", ") + " running")
	}
	return c.settle(nil, &ran.Code, !ran.goesOn, ran.Quiescent)
}

// settle makes an operation of what has been written since the last. argv, if set, is its command line.
func (c *execution) settle(argv []string, exitCode *int, last, quiescent bool) (_ snapshot.Operation, err error) {
	if !c.takeTurn(last) {
		return snapshot.Operation{}, nil
	}
	defer c.settling.Unlock()
	defer c.afterPanic(&err)
	defer panics.Recover(&err)
	if argv = maskArguments(argv); c.recording != nil {
		return c.settleLive(argv, exitCode, last)
	}
	return c.settleStaged(argv, exitCode, last, quiescent)
}

// takeTurn locks settling, unless the command's last operation has been made.
func (c *execution) takeTurn(last bool) bool {
	c.settling.Lock()
	select {
	case <-c.ended:
		c.settling.Unlock()
		return false
	default:
	}
	if last {
		close(c.ended)
	}
	return true
}

// salvage keeps what a command wrote before its task died under it.
func (c *execution) salvage(cause error) error {
	if c.recording != nil {
		_, err := c.settle(nil, nil, true, false)
		return errors.Join(fmt.Errorf("%w; what the command had written is in the workspace and in history, so run it again or roll it back", cause), err)
	}
	c.takeTurn(true)
	defer c.settling.Unlock()
	err := errors.Join(c.stage.KeepOpen(false), c.stage.Collect(nil, nil))
	if _, clash := errors.AsType[*snapshot.ConflictError](err); err != nil && !clash {
		return giveUp(c.stage, errors.Join(cause, err))
	}
	if c.stage.Empty() {
		c.discard(cause)
		return fmt.Errorf("%w, before the command had changed anything; run it again", cause)
	}
	return errors.New(hold(c.stage, cause, "", "").Error())
}

func (c *execution) leave() {
	s := c.service
	s.mu.Lock()
	s.running = slices.DeleteFunc(s.running, func(other *execution) bool { return other == c })
	s.mu.Unlock()
	c.lease.Release()
}

func (c *execution) discardOverDisk() error {
	reason := "it wrote more than its limit, " + units.BytesSize(float64(c.plan.Profile.Limits.Disk.Bytes))
	if c.takeTurn(true) {
		defer c.settling.Unlock()
		c.stage.DiscardUnread(reason)
	}
	return fmt.Errorf("ended the command and kept none of its changes to the workspace, since %s; the user can raise limits.disk in the profile %s or in .clawrun.toml",
		reason, c.plan.Profile.Name)
}
