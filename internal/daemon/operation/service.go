package operation

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/config/unread"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/daemon/private"
	"clawrun/internal/daemon/report"
	"clawrun/internal/daemon/retention"
	"clawrun/internal/daemon/tmpsync"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/runs"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// Service runs commands, and knows which are running.
type Service struct {
	Store        *snapshot.Store
	Sandbox      *sandbox.Runtime
	Grants       *grants.Store
	Private      *private.Store
	Planner      *access.Planner
	LiveCommands *livemode.Memory
	Runs         *runs.Store
	Databases    *databases.Service
	Unread       unread.Dir
	Settings     *retention.Settings
	// EndDelegations returns a line for each delegation whose time is up, which the next command to end passes on.
	EndDelegations func() []string
	// Answer approves or rejects a hold, as for the user's own client.
	Answer func(api.Request) (api.Reply, error)
	// Sealed lists the state directories, which no command may see.
	Sealed []string
	// Programs is the directory that holds clawrun's own programs.
	Programs string
	// OneID is set when the user is not root, so that the sandbox has a single user ID.
	OneID bool
	// TmpFiles knows what has been copied between the host's /tmp and the tasks'.
	TmpFiles tmpsync.Memory

	showingSettings sync.Mutex
	telling         sync.Mutex // telling guards the files that say which holds an agent has been told of.

	holdingUnrun sync.Mutex // holdingUnrun keeps two identical calls at once from both being held.
	holdingEdit  sync.Mutex // holdingEdit lets each held edit build on the one before.
	mailbox      mailbox
	installs     sync.Map // installs has a tracker for each private.Owner.
	mu           sync.Mutex
	running      []*execution
}

// Caller is the client of a running command.
type Caller struct {
	PID          int
	Passed       []int // Passed has the client's descriptors, which Run closes.
	Signals      <-chan syscall.Signal
	Terminal     func(master int)
	Stopped      func()
	BrokeredCall func(call *api.BrokeredCall, fds []int)
	// Notify sends the client notes, or the operation of one line of an interactive shell.
	Notify func(lines []string, op *api.Operation)
	// Send passes on any other reply before the last.
	Send func(api.Reply) error
	// Detach keeps the daemon from exiting until done is called. The context stopping ends when the daemon is told to stop.
	Detach func() (stopping context.Context, done func())
	// edit has the name and the files of an agent's edit tool, if the command stands in for a call of that.
	edit []string
}

func (s *Service) executions() []*execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.running)
}

// Running returns the confinement of each command that still has a process.
func (s *Service) Running() (running []*Confinement) {
	for _, c := range s.executions() {
		running = append(running, c.Confinement)
	}
	return running
}

func (s *Service) enter(c *execution) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, c)
}

func (s *Service) leave(c *execution) {
	s.mu.Lock()
	s.running = slices.DeleteFunc(s.running, func(other *execution) bool { return other == c })
	s.mu.Unlock()
	if c.caches != nil {
		c.caches.End()
	}
	c.gate.End(false)
	c.endKeyHelper()
	c.Release()
}

// Jobs lists the commands that are running, or that left something running: in one task, or with nil in all.
func (s *Service) Jobs(task *sandbox.Task) []api.Job {
	jobs := []api.Job{}
	for _, c := range s.executions() {
		if task != nil && c.lease.Task() != task {
			continue
		}
		op, _ := s.Store.Find(c.Request.ID)
		job := api.Job{
			ID: c.Request.ID, Mode: string(op.Mode), Workspace: c.Request.Workspace, Argv: c.Request.Command.Argv, Started: report.Operation(op).Started,
			Ports: append([]uint16{}, slices.Sorted(maps.Keys(c.process.Ports()))...), Processes: []api.Process{}, Background: c.notices.isDetached(),
		}
		if c.agent != nil {
			job.Agent = c.Request.Agent.Name
		}
		for _, member := range c.process.Processes() {
			job.Processes = append(job.Processes, api.Process{PID: member.PID, Name: strings.ToValidUTF8(member.Name, "?")})
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// Flush makes operations of what the jobs have written so far. It does not wait long
// for a job whose workspace is being changed, since the caller may be in another.
func (s *Service) Flush() {
	const patience = time.Second
	for _, c := range s.executions() {
		done := make(chan struct{})
		panics.Go(func() {
			defer close(done)
			c.job.flush()
		})
		for waiting := true; waiting; {
			select {
			case <-done:
				waiting = false
			case <-time.After(patience):
				waiting = !s.Store.Locked(c.Request.Workspace)
			}
		}
	}
}

// Tell leaves a line for the next command in a workspace.
func (s *Service) Tell(workspace, line string) { s.mailbox.leave(workspace, line) }
