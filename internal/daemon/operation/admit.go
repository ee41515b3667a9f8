package operation

import (
	"errors"
	"fmt"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/base/steps"
	"clawrun/internal/config/session"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
	"clawrun/snapshot"
)

// admit prepares a command to run. It gets the task first, so that a command that cannot be confined leaves no trace.
func (s *Service) admit(request *api.Run, caller Caller) (*execution, error) {
	var timer *steps.Timer
	if request.Debug {
		timer = steps.Start("clawrund", func(lines ...string) { caller.Notify(lines, nil) })
	}
	if request.Sealed {
		request.DryRun, request.Live, request.OwnDir, request.Agent = true, false, "", nil
	}
	confinement, err := s.Confine(request, caller.PID)
	if err != nil {
		return nil, err
	}
	c := newExecution(confinement, caller, timer)
	c.steps.Done("read the profile, and get the task and its view")
	for _, step := range c.admission() {
		if err := panics.Catch(step.do); err != nil {
			c.Release()
			return nil, err
		}
		c.steps.Done(step.name)
	}
	return c, nil
}

type step struct {
	name string
	do   func() error
}

func (c *execution) admission() []step {
	read, copyIn := step{"read the command's text", c.readText}, step{"copy in its files from /tmp", c.copyIn}
	if c.Request.Agent != nil { // The user started the agent, so its command line is neither counted nor judged.
		return []step{read, copyIn, {"journal the start, and mount", c.beginAgent}}
	}
	if c.Request.Sealed { // A check can do nothing that would need judging, and it is no call of the agent's.
		return []step{read, {"journal the start, and mount", c.begin}}
	}
	return []step{read, {"count the call", c.spend}, {"judge the text", c.judgeText}, copyIn, {"journal the start, and mount", c.begin}}
}

func newExecution(confinement *Confinement, caller Caller, timer *steps.Timer) *execution {
	c := &execution{Confinement: confinement, caller: caller, steps: timer}
	c.notices = &notices{notify: caller.Notify, leave: func(line string) {
		c.service.mailbox.leave(c.Request.Workspace, "from the job "+c.Request.ID+": "+line)
	}}
	c.job = &job{execution: c, ended: make(chan struct{})}
	c.judge = &Judge{Confinement: confinement, notices: c.notices, contacts: func() []string { return c.reach().Uncovered() }}
	c.openGate()
	return c
}

func (c *execution) readText() error {
	request := c.Request
	argv := request.Command.Argv
	if request.Command.Getenv("CLAUDECODE") != "" {
		c.line = shellparse.ClaudesLine(argv)
	}
	if c.line != "" {
		argv = []string{"bash", "-c", c.line}
	}
	c.text = shellparse.Read(argv)
	if c.service.Databases.Due() {
		c.notices.tell(c.service.Databases.CatchUp(c.Login())...)
	}
	// Staged jobs are flushed first, so that the command sees what they have written.
	for _, other := range c.service.executions() {
		if other.Staged && other.Request.Workspace == request.Workspace {
			other.job.flush()
		}
	}
	c.judge.current = c.judge.newCase(report.CommandOf(snapshot.Operation{Argv: request.Command.Argv, Line: c.line}), c.text)
	return nil
}

func (c *execution) spend() error {
	if c.Plan.Profile.Budget == (profiles.Budget{}) || c.Request.OwnDir != "" || c.caller.edit != nil { // An agent's start-up script does not count, and its edit has been counted.
		return nil
	}
	return c.service.spend(c.Plan.Profile.Budget, c.Request.Command.Dir+" "+c.judge.current.Command, c.operation(""))
}

// judgeText holds a command before it runs, if its text shows an act that could not be undone.
func (c *execution) judgeText() error {
	if c.asksForSudo() {
		return c.holdSudo()
	}
	j := c.judge
	f := j.current.BeforeRunning()
	if j.textVerdict = j.decide(j.current, f); !approval.Holds(j.textVerdict) {
		j.current.run.Fetched(j.current.Reading.Fetches)
		return nil
	}
	held, asked := c.operation(""), c.takeQuestion()
	if asked {
		held.ID = api.NewID() // The command keeps its own ID for when it runs.
	}
	id, err := c.service.HoldUnrun(held, j.current.Permit(), secret.Mask(f.String()))
	if err != nil {
		return err
	}
	if asked {
		return c.passByPrompt(id, f)
	}
	failure := j.current.HeldFailure(id, "did not run it", f, j.textVerdict)
	if id != c.Request.ID {
		failure.Notice = nil // The user has been told of the hold that this repeats.
	}
	return failure
}

func (c *execution) copyIn() (err error) {
	c.files, err = c.Tmp().Begin(c.Request.Command.Argv, c.Request.Command.Getenv("TMPDIR"))
	return err
}

func (c *execution) wantsLive(interactive bool) bool {
	c.job.serves.Store(c.text.Matches(c.Plan.Profile.Live.Commands) || c.service.LiveCommands.Knows(c.key()) || c.inBackground())
	place := livemode.Place{
		Dir: c.Request.Command.Dir, Roots: c.Plan.Sandbox.Files.Roots, Outputs: c.Request.Outputs, OneID: c.service.OneID,
		Production: c.Plan.Profile.Policy.InProduction(),
	}
	if interactive || c.text.Detaches || c.text.RollsBack || c.inBackground() || c.usesEngine() || c.text.Matches(c.Plan.Profile.Live.Commands) {
		return true
	}
	// The other reasons are guesses, and a live command is sure to fail at a change outside the workspace.
	return (c.job.serves.Load() || c.text.Waits && len(c.text.Commands) > 1 || place.NeedsRealFiles(c.text)) && !c.namesVisibleChange()
}

func (c *execution) inBackground() bool {
	return len(c.Request.Background) > 0 && slices.Contains(c.Request.Background, session.Key(c.judge.current.Command))
}

func (c *execution) key() string { return livemode.Key(c.Request.Command.Dir, c.text) }

// begin chooses the mode, journals the start, and makes the command's mounts.
func (c *execution) begin() (err error) {
	spec, roots := &c.Plan.Command, c.Plan.Sandbox.Files.Roots
	interactive := shellparse.IsInteractive(spec.Argv, slices.Contains(spec.Files, command.File{FD: 0, Source: command.OwnTerminal}))
	work := sandbox.Work{Alone: c.Request.DryRun, Stopped: c.caller.Stopped, Connecting: c.connecting, Opening: c.opening}
	notLive, asked := c.whyNotLive(), c.Request.Live || c.text.AsksLive
	_, mountsBelow := c.lease.MountsBelow()
	switch {
	case asked && notLive != nil:
		return api.Fail(api.Denied, "the command did not run, since %v", notLive)
	case mountsBelow && notLive != nil:
		return fmt.Errorf("there is a mount or a Btrfs subvolume inside the workspace, so a command can run only live, but %w", notLive)
	}
	goesLive := len(roots) > 0 && notLive == nil && (c.wantsLive(interactive) || asked || mountsBelow || c.suitsLive())
	if interactive && !c.Request.DryRun && livemode.HookPrompt(spec) {
		work.Prompt = c.job.prompt
	}
	c.job.serves.Store(goesLive && work.Prompt == nil && (interactive || c.job.serves.Load()))
	if !goesLive {
		if err = panics.Catch(func() error { return c.beginStaged(work) }); !errors.Is(err, sandbox.ErrNoOverlay) || notLive != nil {
			return c.unlessBegun(err)
		}
		c.mode.(*staged).stage.Withdraw()
		c.mode, c.Staged = nil, false
	}
	return c.unlessBegun(panics.Catch(func() error { return c.beginLive(work) }))
}

func (c *execution) unlessBegun(err error) error {
	if err != nil {
		if c.mode != nil {
			c.mode.discard(err)
		}
		return fmt.Errorf("the command did not run: %w", err)
	}
	return nil
}
