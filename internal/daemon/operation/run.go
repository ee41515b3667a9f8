// Package operation runs a command and turns what it writes into operations. Start at Service.Run:
//
//	admit    admit.go      plan, lease, budget, judge the text, choose the mode
//	run      process.go    start and wait; job.go makes checkpoints if it goes on
//	collect  staged.go     read the overlay's upper layer (live.go: checkpoint the recording); outside.go sorts writes to home
//	judge    judge.go      gather the facts for policy; protected.go finds what takes effect outside
//	commit   commit.go     apply or hold (live.go: take back what must wait); holdoutside.go holds those to home
package operation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/steps"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/daemon/report"
	"clawrun/internal/daemon/statefiles"
	"clawrun/internal/daemon/tmpsync"
	"clawrun/internal/daemon/unseen"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// execution is one command, from its admission until its last process has ended.
type execution struct {
	*Confinement
	caller Caller
	steps  *steps.Timer
	// line is the agent's own command line, if the agent wrapped it in more shell code.
	line     string
	text     shellparse.Text
	plain    []livemode.Step // These are set if the command is live only because they concern something large.
	files    *tmpsync.Transfer
	process  *sandbox.Process
	progress snapshot.Progress

	// agent is set if the command is a whole agent.
	agent    *Agent
	state    *statefiles.Keeper
	mode     mode
	judge    *Judge
	job      *job
	notices  *notices
	caches   *cacheWatch
	contacts contactLog
	gate     databaseGate
	// keyHelper is set once the client has gone, if the job has a key that must be fetched.
	keyHelper atomic.Pointer[keyHelper]
	// refusedHost is the last host that a brokered call was kept from.
	refusedHost atomic.Pointer[reach.Denial]
}

// mode is how a command's writes reach the workspace: staged on an overlay, or live.
type mode interface {
	// settle makes an operation of what has been written since the last one.
	settle(at checkpoint) (snapshot.Operation, error)
	// addDatabases gives the next operation the command's changes to databases.
	addDatabases(changes []dbimage.Change, servers dbimage.Servers, recorded func())
	// idle reports whether a checkpoint would be of no use just now.
	idle() bool
	// copyOut copies the files that the command wrote in its own /tmp to the host's.
	copyOut()
	// discard ends the record of a command that never started.
	discard(cause error)
	// salvage keeps what the command wrote before its task died, and says what became of it.
	salvage(cause error) error
	// afterPanic ends the operation that a panic in settle has left open, and says what became of it.
	afterPanic(cause error) error
}

// checkpoint is a moment at which a command's writes become an operation. Most commands have one, at their end.
type checkpoint struct {
	// argv is set for one line of an interactive shell.
	argv     []string
	exitCode *int
	// last means that no operation follows, and quiescent that no process can write any more.
	last, quiescent bool
}

// Run is a command's whole life: admit, run, and then collect, judge and commit in its mode's settle.
// When ctx ends, the command is killed, and what it wrote is committed as in a plain shell.
func (s *Service) Run(ctx context.Context, request *api.Run, caller Caller) (api.Reply, error) {
	reply, err := s.run(ctx, request, caller)
	return s.addressed(request, reply, err)
}

func (s *Service) run(ctx context.Context, request *api.Run, caller Caller) (api.Reply, error) {
	c, err := s.admit(request, caller)
	var endState func()
	var search *unseen.Search
	if err == nil {
		endState, search = c.beginState(), c.beginSearch()
		c.watchInstalls()
		err = c.start(ctx)
	}
	if ipc.CloseAll(caller.Passed); err != nil {
		return api.Reply{Result: s.result(request, nil, nil, err)}, err
	}
	c.steps.Done("start the command")

	ran := c.wait(ctx)
	c.steps.Done("run")
	c.notices.attempt(endState)
	var ended []string
	if !request.Sealed { // These lines wait for a command whose notes the agent reads.
		c.notices.attempt(func() { ended = s.EndDelegations() })
		ended = slices.Concat(s.mailbox.take(request.Workspace), c.takeUnread(), ended)
	}
	missed := c.endSearch(search, &ran)
	c.notices.finish(slices.Concat(ended, ran.notes(), missed))

	stop := report.Progress(&c.progress, func(p api.Progress) { _ = caller.Send(api.Reply{Progress: &p}) })
	defer stop()
	op, err := c.conclude(ran)
	c.steps.Done("commit")
	c.notices.attempt(func() { c.adviseOnEngines(ran, op) })
	return c.reply(ran, op, err)
}

// conclude makes the operation of a command that has ended, whatever it left running.
func (c *execution) conclude(ran outcome) (snapshot.Operation, error) {
	if ran.lost != nil {
		return snapshot.Operation{}, c.withNotUndone(c.mode.salvage(ran.lost))
	} else if s, is := c.mode.(*staged); is && ran.overDisk {
		return snapshot.Operation{}, c.withNotUndone(s.discardOverDisk())
	}
	c.notices.attempt(c.mode.copyOut)
	if c.Staged && len(ran.Left) > 0 {
		c.job.learn("the command left " + strings.Join(ran.Left, ", ") + " running")
	}
	op, err := c.job.settle(checkpoint{exitCode: &ran.Code, last: !ran.goesOn, quiescent: ran.Quiescent})
	if refusal, _ := c.gate.outcome(); refusal != nil && err == nil {
		err = refusal
	}
	return op, c.withHeldRequests(err)
}

// reply releases the command, or detaches it as a job if it left something running, and returns the client's last reply.
func (c *execution) reply(ran outcome, op snapshot.Operation, err error) (api.Reply, error) {
	reply := api.Reply{Notes: c.notices.final(), Detached: ran.goesOn}
	exitCode := &ran.Code
	if ran.lost != nil {
		exitCode = nil
	}
	reply.Result = c.service.result(c.Request, exitCode, c.notices.notedHolds(), err)
	if ran.goesOn {
		c.leaveKeyHelper()
		c.job.detach()
	} else {
		c.service.leave(c)
	}
	if err != nil {
		return reply, err
	}
	reply.Ran = &api.Ran{Operation: report.Operation(op), Code: ran.Code, TimedOut: errors.Is(ran.killedFor, errTimedOut), Obstacles: ran.obstacles}
	if c.Request.DryRun && !c.Request.Sealed {
		var changes snapshot.ChangeSet
		if changes, err = report.ChangesOf(c.service.Store, op); err == nil {
			err = report.SendChanges(c.caller.Send, op.Databases, changes.Outline())
		}
	}
	return reply, err
}

// operation returns the start of the command's record.
func (c *execution) operation(runs snapshot.Mode) snapshot.Operation {
	op := c.Operation(runs)
	op.Line, op.Verdict = secret.Mask(c.line), c.judge.textVerdict
	if c.caller.edit != nil {
		op.Kind, op.Argv, op.Removed = snapshot.KindEdit, maskArguments(c.caller.edit), nil
	}
	return op
}
