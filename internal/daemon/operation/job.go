package operation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/daemon/livemode"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// A staged command is taken for a server once it has listened this long, or
// for a second when another command comes, or when it is stopped.
const (
	serverAge = 10 * time.Second
	visitAge  = time.Second
)

// These bound the pause between two operations of a job.
const (
	shortest      = 500 * time.Millisecond
	longestStaged = 4 * time.Second
	longestLive   = 30 * time.Second
)

// follow makes operations of what a long-running command writes, until it has ended.
func (c *execution) follow() {
	for pause, due := shortest, time.Now().Add(shortest); ; {
		select {
		case <-c.ended:
			return
		case <-time.After(shortest):
		}
		if c.noticeServer(serverAge); !c.serves.Load() || time.Now().Before(due) {
			continue
		}
		started := time.Now()
		// A job that writes all the time gets fewer and larger operations.
		if !c.catchUp() {
			pause = shortest
		} else if pause = min(2*pause, longestLive); c.stage != nil {
			pause = min(pause, longestStaged)
		}
		due = time.Now().Add(pause - shortest + 10*time.Since(started))
	}
}

func (c *execution) noticeServer(age time.Duration) {
	if c.serves.Load() || c.request.DryRun || c.prompts.Load() {
		return
	}
	for port, since := range c.process.Ports() {
		if time.Since(since) >= age && c.serves.CompareAndSwap(false, true) && c.recording == nil {
			c.learn(fmt.Sprintf("the command keeps listening on port %d", port))
		}
	}
}

// learn tells what it means that a staged command goes on.
func (c *execution) learn(what string) {
	if len(c.plan.Sandbox.Files.Roots) == 0 {
		return
	}
	what += "; what it writes from now on is committed as further operations, but it may not see later edits"
	if c.couldBeLive() {
		c.service.LiveCommands.Learn(c.key())
		what += "; start it again, and it will"
	}
	c.tell(what)
}

// catchUp makes an operation of what is new, and reports whether there was anything.
func (c *execution) catchUp() bool {
	// What a diverged command writes can only be held, and one hold at its end is enough.
	if c.recording != nil && !c.recording.Busy() || c.host.diverged.Load() != nil {
		return false
	}
	op, err := c.settle(nil, nil, false, false)
	if err != nil {
		c.tellOnce(err.Error())
	}
	return op.ID != "" || err != nil
}

// flush brings the history of some long-running commands up to date.
func (s *Service) flush(wanted func(*execution) bool) {
	for _, c := range s.executions() {
		if wanted(c) {
			c.flush()
		}
	}
}

// Flush makes operations of what the jobs have written so far. It does not wait long
// for a job whose workspace is being changed, since the caller may be in another.
func (s *Service) Flush() {
	const patience = time.Second
	for _, c := range s.executions() {
		done := make(chan struct{})
		panics.Go(func() {
			defer close(done)
			c.flush()
		})
		for waiting := true; waiting; {
			select {
			case <-done:
				waiting = false
			case <-time.After(patience):
				waiting = !s.Store.Locked(c.request.Workspace)
			}
		}
	}
}

func (c *execution) flush() {
	if c.noticeServer(visitAge); c.serves.Load() {
		c.catchUp()
	}
}

func (s *Service) executions() []*execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.running)
}

// prompt ends the operation of one line of an interactive shell.
func (c *execution) prompt(entry string, status int) {
	first := c.prompts.CompareAndSwap(false, true)
	repeated := c.lastLine.Swap(entry) == entry
	argv, exitCode := []string{"bash", "-c", livemode.Line(entry)}, &status
	if first || repeated || entry == "" {
		argv, exitCode = nil, nil
	}
	op, err := c.settle(argv, exitCode, false, false)
	if err != nil {
		c.tell(err.Error())
	} else if op.Summary != (snapshot.Summary{}) {
		c.caller.Notify(nil, new(viewOf(op)))
		time.Sleep(20 * time.Millisecond) // so that the line comes before the next prompt
	}
}

// detach lets what a command left running go on without its client.
func (c *execution) detach() {
	stopping, done := c.caller.Detach()
	c.notes.Lock()
	c.detached = true
	c.notes.Unlock()
	c.serves.Store(true)
	panics.Go(func() {
		defer done()
		defer c.leave()
		defer context.AfterFunc(stopping, func() { c.process.Signal(syscall.SIGTERM) })()
		exit, err := c.process.Wait()
		if c.process.OverDisk() && c.stage != nil {
			err = c.discardOverDisk()
		} else if _, failure := c.settle(nil, nil, true, exit.Quiescent); failure != nil {
			err = failure
		}
		if err != nil {
			c.tell(err.Error())
		}
	})
}

// tell passes lines to the command's client or, once that has gone, to the workspace's next.
func (c *execution) tell(lines ...string) {
	c.notes.Lock()
	defer c.notes.Unlock()
	for _, line := range lines {
		switch {
		case c.detached:
			c.service.leaveNote(c.request.Workspace, "from the job "+c.request.ID+": "+line)
		case c.finishing:
			c.last = append(c.last, line)
		default:
			c.caller.Notify([]string{line}, nil)
		}
	}
}

// tellOnce is tell for what a program may try again and again.
func (c *execution) tellOnce(line string) {
	const most = 10
	if _, told := c.told.LoadOrStore(line, true); !told && c.toldCount.Add(1) <= most {
		c.tell(line)
	}
}

func (s *Service) leaveNote(workspace, line string) {
	const most = 10
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notes == nil {
		s.notes = map[string][]string{}
	}
	s.notes[workspace] = append(s.notes[workspace][max(0, len(s.notes[workspace])+1-most):], line)
}

func (s *Service) takeNotes(workspace string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.notes, workspace)
	return s.notes[workspace]
}

// Jobs lists the commands that are running, or that left something running: in one task, or with nil in all.
func (s *Service) Jobs(task *sandbox.Task) []api.Job {
	jobs := []api.Job{}
	for _, c := range s.executions() {
		if task != nil && c.lease.Task() != task {
			continue
		}
		op, _ := s.Store.Find(c.request.ID)
		job := api.Job{
			ID: c.request.ID, Mode: string(op.Mode), Workspace: c.request.Workspace, Argv: c.request.Command.Argv, Started: viewOf(op).Started,
			Ports: append([]uint16{}, slices.Sorted(maps.Keys(c.process.Ports()))...), Processes: []api.Process{},
		}
		c.notes.Lock()
		job.Background = c.detached
		c.notes.Unlock()
		for _, member := range c.process.Processes() {
			job.Processes = append(job.Processes, api.Process{PID: member.PID, Name: strings.ToValidUTF8(member.Name, "?")})
		}
		jobs = append(jobs, job)
	}
	return jobs
}
