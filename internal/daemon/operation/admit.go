package operation

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/base/steps"
	"clawrun/internal/config/session"
	"clawrun/internal/config/workspace"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/format/shellparse"
	"clawrun/profiles"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
	"clawrun/snapshot"
)

// visit works out what a command may reach, and gets its task. Release the lease afterwards.
func (s *Service) visit(request *api.Run, callerPID int) (_ *execution, err error) {
	c := &execution{service: s, request: request}
	if _, err := s.LoadSettings(); err != nil {
		return nil, err
	}
	if c.plan, err = s.Planner.Plan(request); err != nil {
		return nil, err
	}
	c.plan.Sandbox.Caller, c.hidden = callerPID, sync.OnceValue(c.hiddenInRoots)
	c.lease, err = s.Sandbox.Acquire(c.plan.Sandbox)
	return c, err
}

// admit gets the task first, so that a command that cannot be confined leaves no trace.
func (s *Service) admit(request *api.Run, caller Caller) (*execution, error) {
	var timer *steps.Timer
	if request.Debug {
		timer = steps.Start("clawrund", func(lines ...string) { caller.Notify(lines, nil) })
	}
	c, err := s.visit(request, caller.PID)
	if err != nil {
		return nil, err
	}
	c.caller, c.steps = caller, timer
	c.steps.Done("read the profile, and get the task and its view")
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"read the command's text", c.readText}, {"count the call", c.spend}, {"judge the text", c.judgeText},
		{"copy in its files from /tmp", c.carryIn}, {"journal the start, and mount", c.begin},
	} {
		if err := panics.Catch(step.do); err != nil {
			c.lease.Release()
			return nil, err
		}
		c.steps.Done(step.name)
	}
	return c, nil
}

func (c *execution) readText() error {
	request := c.request
	argv := request.Command.Argv
	if request.Command.Getenv("CLAUDECODE") != "" {
		c.line = shellparse.ClaudesLine(argv)
	}
	if c.line != "" {
		argv = []string{"bash", "-c", c.line}
	}
	c.text = shellparse.Read(argv)
	// The command must find what the staged jobs have written.
	c.service.flush(func(other *execution) bool { return other.stage != nil && other.request.Workspace == request.Workspace })
	c.trial = c.newTrial(commandOf(snapshot.Operation{Argv: request.Command.Argv, Line: c.line}), c.text)
	return nil
}

func (c *execution) spend() error {
	if c.plan.Profile.Budget == (profiles.Budget{}) || c.request.OwnDir != "" { // an agent's own start-up is no call
		return nil
	}
	return c.service.spend(c.plan.Profile.Budget, c.request.Command.Dir+" "+c.trial.command, c.operation(""))
}

// notScratch returns what the view shows or hides, which even in /tmp is not the task's own.
func (c *execution) notScratch() []string {
	view := c.plan.Sandbox.Files
	hidden, _ := c.lease.Withheld()
	excluded := slices.Concat(view.Roots, view.Readable, hidden)
	if view.RealCaches {
		excluded = append(excluded, slices.DeleteFunc(slices.Concat(view.Caches, view.Prefixes), func(dir string) bool { return dir == "/tmp" || dir == "/var/tmp" })...)
	}
	if home := path.Clean(view.Home); home != "/" && home != "/tmp" && home != "/var/tmp" {
		excluded = append(excluded, home)
	}
	return excluded
}

func (c *execution) carryIn() (err error) {
	c.files, err = c.service.handoffs.Begin(c.request.Command.Argv, c.request.Command.Getenv("TMPDIR"), c.lease.Scratch(), c.notScratch())
	return err
}

// whyNotLive returns what keeps the command from the real workspace, or nil.
func (c *execution) whyNotLive() error {
	switch profile := c.plan.Profile; {
	case c.request.DryRun:
		return errors.New("a dry run cannot be live; leave --dry-run out")
	case !profile.Live.Allowed:
		return fmt.Errorf("live.allowed is false in the profile %s or in .clawrun.toml; the user can choose another profile", profile.Name)
	case profile.Limits.Disk.Bytes > 0:
		return errors.New("limits.disk cannot be enforced on a live command; the user can take it out of the profile")
	default:
		return c.lease.CanGoLive()
	}
}

func (c *execution) wantsLive(interactive bool) bool {
	c.serves.Store(c.text.Matches(c.plan.Profile.Live.Commands) || c.service.LiveCommands.Knows(c.key()) || c.inBackground())
	place := livemode.Place{Dir: c.request.Command.Dir, Roots: c.plan.Sandbox.Files.Roots, Outputs: c.request.Outputs, OneID: c.service.OneID}
	return interactive || c.text.Detaches || c.text.RollsBack || c.serves.Load() || place.NeedsRealFiles(c.text)
}

func (c *execution) inBackground() bool {
	return len(c.request.Background) > 0 && slices.Contains(c.request.Background, session.Key(c.trial.command))
}

func (c *execution) key() string { return livemode.Key(c.request.Command.Dir, c.text) }

// begin chooses the mode, journals the start, and makes the command's mounts.
func (c *execution) begin() (err error) {
	spec, roots := &c.plan.Command, c.plan.Sandbox.Files.Roots
	interactive := shellparse.IsInteractive(spec.Argv, slices.Contains(spec.Files, command.File{FD: 0, Source: command.OwnTerminal}))
	work := sandbox.Work{Alone: c.request.DryRun, Stopped: c.caller.Stopped}
	notLive, asked := c.whyNotLive(), c.request.Live || c.text.AsksLive
	_, mountsBelow := c.lease.MountsBelow()
	switch {
	case asked && notLive != nil:
		return api.Fail(api.Denied, "the command did not run, since %v", notLive)
	case mountsBelow && notLive != nil:
		return fmt.Errorf("there is a mount or a Btrfs subvolume inside the workspace, so a command can run only live, but %w", notLive)
	}
	live := len(roots) > 0 && notLive == nil && (c.wantsLive(interactive) || asked || mountsBelow)
	if interactive && !c.request.DryRun && livemode.HookPrompt(spec) {
		work.Prompt = c.prompt
	}
	c.serves.Store(live && work.Prompt == nil && (interactive || c.serves.Load()))
	if !live {
		if err = panics.Catch(func() error { return c.beginStaged(work) }); !errors.Is(err, sandbox.ErrNoOverlay) || notLive != nil {
			return c.unlessBegun(err)
		}
		c.stage.Withdraw()
		c.stage = nil
	}
	return c.unlessBegun(panics.Catch(func() error { return c.beginLive(work) }))
}

func (c *execution) unlessBegun(err error) error {
	if err != nil {
		c.discard(err)
		return fmt.Errorf("the command did not run: %w", err)
	}
	return nil
}

// discard ends the record of a command that never started.
func (c *execution) discard(cause error) {
	if c.stage != nil {
		if _, err := c.stage.Discard(cause.Error()); err != nil {
			slog.Error("an operation's end was not recorded", "op", c.request.ID, "error", err)
		}
	} else if c.recording != nil {
		c.recording.Discard(cause.Error())
	}
}

func (c *execution) operation(runs snapshot.Mode) snapshot.Operation {
	return c.service.forRecord(snapshot.Operation{
		ID: c.request.ID, Kind: snapshot.KindCommand, Mode: runs, Profile: c.plan.Profile.Name, Removed: c.plan.Removed,
		Workspace: c.request.Workspace, Dir: c.request.Command.Dir, Argv: c.request.Command.Argv, Intent: c.request.Intent, Run: c.request.Run,
		Line: c.line, Request: c.request.Request, Verdict: c.verdict,
	})
}

func unrecorded(cause error) error {
	return fmt.Errorf("it could not be recorded (%w); %s", cause, remedyFor(cause))
}

func (c *execution) beginStaged(work sandbox.Work) (err error) {
	op := c.operation(snapshot.ModeStaged)
	var roots []snapshot.Root
	for _, dir := range c.plan.Sandbox.Files.Roots {
		root := snapshot.Root{Path: dir, Disposable: c.plan.Profile.Filesystem.Disposable, Outputs: c.request.Outputs}
		root.Covered, root.Hidden = c.lease.Masks(dir)
		if index, inside := strings.CutPrefix(workspace.GitIndex(c.request.Workspace), dir+"/"); inside {
			root.Indexes = []string{index}
		}
		roots = append(roots, root)
	}
	if len(roots) == 0 {
		op.Mode = snapshot.ModeReadOnly
	}
	if c.stage, err = c.service.Store.Begin(op, roots); err != nil {
		return unrecorded(err)
	}
	c.stage.Report(&c.progress, c.Contacts)
	for _, layer := range c.stage.Layers() {
		work.Overlays = append(work.Overlays, sandbox.Overlay(layer))
	}
	c.plan.Command.Env = slices.DeleteFunc(c.plan.Command.Env, func(variable string) bool { return strings.HasPrefix(variable, api.LiveVariable+"=") })
	c.process, err = c.lease.Prepare(op.ID, work)
	return err
}

func (c *execution) liveRoots() (roots []snapshot.Root) {
	below, _ := c.lease.MountsBelow()
	for _, dir := range slices.Concat(c.plan.Sandbox.Files.Roots, below) {
		roots = append(roots, snapshot.Root{Path: dir})
	}
	return roots
}

func (c *execution) beginLive(work sandbox.Work) (err error) {
	if c.recording, err = c.service.Store.Record(c.operation(snapshot.ModeLive), c.liveRoots(), c); err != nil {
		return unrecorded(err)
	}
	guarded := c.newGuardedRecorder()
	c.calls = c.newCallJudge()
	work.Live = &sandbox.Live{Recorder: guarded, ReadOnly: guarded.guard.ReadOnly()}
	c.plan.Command.Setenv(api.LiveVariable, "1")
	c.process, err = c.lease.Prepare(c.request.ID, work)
	return err
}
