package operation

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"

	"clawrun/internal/api"
	"clawrun/internal/config/workspace"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/approval"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// DryRunReason is why a dry run's operation is discarded.
const DryRunReason = "it was a dry run"

// staged is the mode of a command that writes to an overlay. Nothing reaches the workspace before it has been judged.
type staged struct {
	*execution
	stage   *snapshot.Stage
	started time.Time
	home    homeWrites
	// diverged is the conflict which showed that the command works on a copy of files that another program is using.
	diverged atomic.Pointer[error]
	// withPlaceholders has the names of the env files whose placeholders have no real values to get back.
	withPlaceholders sync.Map
}

func (c *execution) beginStaged(work sandbox.Work) error {
	op := c.operation(snapshot.ModeStaged)
	var roots []snapshot.Root
	for _, dir := range c.Plan.Sandbox.Files.Roots {
		root := snapshot.Root{Path: dir, Disposable: c.Plan.Profile.Filesystem.Disposable, Outputs: c.Request.Outputs}
		root.Covered, root.Hidden = c.lease.Masks(dir)
		c.addEnvFiles(&root)
		if index, inside := strings.CutPrefix(workspace.GitIndex(c.Request.Workspace), dir+"/"); inside {
			root.Indexes = []string{index}
		}
		roots = append(roots, root)
	}
	if len(roots) > 0 {
		roots[0].Spare = c.lease.SpareLayer()
	}
	c.showHome(!c.Request.Sealed || len(roots) > 0) // Recovery would hold the writes of a check that has no root to mark.
	var outside []snapshot.Outside
	for _, layer := range c.lease.HomeLayers() {
		outside = append(outside, outsideOf(layer))
	}
	if len(roots)+len(outside) == 0 {
		op.Mode = snapshot.ModeReadOnly
	}
	stage, err := c.service.Store.BeginWith(op, roots, outside)
	if err != nil {
		return report.Unrecorded(err)
	}
	c.mode, c.Staged = &staged{execution: c, stage: stage, started: time.Now()}, true
	if c.Request.Sealed {
		if c.mode = (check{c.mode.(*staged)}); len(roots) > 0 {
			if err := stage.MarkDisposable(); err != nil {
				return report.Unrecorded(err)
			}
		}
	}
	if !c.Request.DryRun && !c.Request.Sealed {
		stage.WorkAhead()
	}
	work.Changing, work.Reader = stage.Watcher(), c.asReader(roots)
	stage.Report(&c.progress, c.Contacts)
	stage.ReportRequests(c.TakeRequests)
	for _, layer := range stage.Layers() {
		work.Overlays = append(work.Overlays, sandbox.Overlay(layer))
	}
	c.Plan.Command.Env = slices.DeleteFunc(c.Plan.Command.Env, func(variable string) bool { return strings.HasPrefix(variable, api.LiveVariable+"=") })
	c.process, err = c.lease.Prepare(op.ID, work)
	return err
}

func (s *staged) settle(at checkpoint) (snapshot.Operation, error) {
	changes, err := s.collect(at)
	_, killed := s.gate.outcome()
	switch {
	case err != nil:
		return snapshot.Operation{}, giveUp(s.stage, err)
	case s.Request.DryRun:
		s.tellOfEnvFiles(snapshot.Operation{})
		return s.stage.Discard(DryRunReason)
	case killed:
		return snapshot.Operation{}, s.endKilled()
	}
	judgement, err := s.judgeChanges(changes)
	if err != nil {
		return snapshot.Operation{}, giveUp(s.stage, err)
	}
	op, err := s.commit(judgement)
	s.tellOfEnvFiles(op)
	for _, kept := range s.stage.Yielded() {
		s.notices.tellOnce(fmt.Sprintf("another program was writing the same cache, and its version stays; `clawrun diff %s` shows this command's", kept.ID))
	}
	return op, err
}

// collected is a checkpoint whose changes have been read from the overlay.
type collected struct {
	checkpoint
	// conflict says why they cannot be applied as they are, if they cannot. It wraps a *snapshot.ConflictError.
	conflict error
}

func (s *staged) collect(at checkpoint) (collected, error) {
	err := s.takeHome()
	if err == nil {
		err = s.stage.KeepOpen(!at.last)
	}
	if err == nil {
		err = s.readLayers(at)
	}
	if at.last {
		s.steps.Done("collect")
	}
	if failsOutright(err) {
		return collected{}, err
	}
	return collected{checkpoint: at, conflict: err}, nil
}

// failsOutright reports whether an error leaves nothing to hold. A conflict does leave the changes to hold.
func failsOutright(err error) bool {
	_, conflicts := errors.AsType[*snapshot.ConflictError](err)
	return err != nil && !conflicts
}

// readLayers is Stage.Collect, with the conflicts that the layers alone do not show.
func (s *staged) readLayers(at checkpoint) error {
	s.stage.Observed(snapshot.Accesses(s.process.TakeAccesses()), s.Plan.Profile.Policy.Rebuildable)
	err := s.stage.Collect(at.argv, at.exitCode)
	clash, clashes := errors.AsType[*snapshot.ConflictError](err)
	if err != nil && !clashes || s.stage.Empty() || s.Request.DryRun {
		return err
	}
	changes, failure := s.stage.Save()
	if failure != nil {
		return failure
	}
	// Once a server works on a copy of another program's files, its later writes must never be merged into the originals.
	if earlier := s.diverged.Load(); earlier != nil {
		return *earlier
	}
	diverges := clashes && slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.InUse)
	if used := s.service.CheckHostUse(slices.Concat(s.Plan.Sandbox.Files.Roots, s.removedWorktrees()), s.Request.Workspace, changes); used != nil {
		err, diverges = used, true
	}
	if diverges && !s.job.prompts.Load() {
		s.diverged.Store(&err)
	}
	return err
}

// judged is collected changes with the verdict on them.
type judged struct {
	collected
	// outside means that they reach the user's visible files outside the roots.
	outside bool
	guard   protectedChanges
	finding approval.Finding
	verdict snapshot.Verdict
}

// judgeChanges finds the changes that would take effect outside the sandbox, and what the others would lose.
// Changes that conflict are judged too, so that approving them does not let a hook in unseen.
func (s *staged) judgeChanges(changes collected) (judged, error) {
	j, result := s.judge, judged{collected: changes}
	if argv := changes.argv; argv != nil {
		j.current = j.newCase(report.CommandOf(snapshot.Operation{Argv: argv}), shellparse.Read(argv))
	}
	admitted := s.admitOpened()
	if result.outside = !admitted && s.heldOutside(); !admitted && !result.outside && changes.conflict == nil {
		if err := s.splitSettings(); err != nil {
			return result, err
		}
	}
	if !s.stage.Untouched() {
		saved, err := s.stage.Save()
		if err != nil {
			return result, err
		}
		j.current.run.Changed()
		result.guard, err = j.findProtected(saved, false)
		result.finding = j.weigh(j.current, saved, false)
		if err == nil && len(result.guard.findings) > 0 && !result.guard.whole() && !result.outside {
			err = s.splitOff(result.guard)
		}
		if err != nil {
			return result, err
		}
	}
	if result.verdict = j.decide(j.current, result.finding); result.verdict.Decision != "" {
		s.stage.Judged(approval.Graver(j.textVerdict, result.verdict))
	}
	if changes.last {
		s.steps.Done("save the changes, and judge them")
	}
	return result, nil
}

// splitOff makes the protected changes an operation of their own.
func (s *staged) splitOff(g protectedChanges) error {
	part := s.judge.partFor(g)
	_, err := s.stage.SplitOff(g.paths(), part.ID, part.State, part.Reason)
	if err == nil {
		s.notices.tell(part.note)
	}
	return err
}

// idle reports whether the command has diverged, or has changed the user's visible files. Its writes can then only be held, and one hold at its end is enough.
func (s *staged) idle() bool {
	s.job.settling.Lock()
	defer s.job.settling.Unlock()
	select {
	case <-s.job.ended:
		return true
	default:
		sorted, _ := s.sortHome() // A checkpoint reports the error.
		return s.diverged.Load() != nil || len(sorted.Visible) > 0
	}
}

func (s *staged) copyOut() {
	s.job.settling.Lock()
	defer s.job.settling.Unlock()
	s.notices.tell(s.files.Finish(s.stage.AddTransient, s.Request.DryRun)...)
}

func (s *staged) discard(cause error) {
	if _, err := s.stage.Discard(cause.Error()); err != nil {
		slog.Error("an operation's end was not recorded", "op", s.Request.ID, "error", err)
	}
}

func (s *staged) salvage(cause error) error {
	s.job.takeTurn(true)
	defer s.job.settling.Unlock()
	defer s.collectDatabases(checkpoint{last: true})()
	if err := errors.Join(s.takeHome(), s.stage.KeepOpen(false), s.stage.Collect(nil, nil)); failsOutright(err) {
		return giveUp(s.stage, errors.Join(cause, err))
	}
	if s.stage.Untouched() {
		s.discard(cause)
		return fmt.Errorf("%w, before the command had changed anything; run it again", cause)
	}
	return errors.New(hold(s.stage, cause, "", "").Error())
}

// afterPanic holds the changes, since they may not have been judged. That also unlocks their roots.
func (s *staged) afterPanic(cause error) error {
	pending, err := s.stage.Salvage()
	if failsOutright(err) {
		return giveUp(s.stage, errors.Join(cause, err))
	} else if pending {
		return hold(s.stage, cause, "its changes were not judged, since ", fmt.Sprintf("stop and ask the user, who can see "+howToDecide, s.stage.ID()))
	}
	return cause
}

func (s *staged) discardOverDisk() error {
	reason := "it wrote more than its limit, " + units.BytesSize(float64(s.Plan.Profile.Limits.Disk.Bytes))
	if s.job.takeTurn(true) {
		defer s.job.settling.Unlock()
		defer s.collectDatabases(checkpoint{last: true})()
		s.stage.DiscardUnread(reason)
	}
	return fmt.Errorf("ended the command and kept none of its changes to the workspace, since %s; %s",
		reason, s.Plan.Remedy("limits.disk", "the user can raise limits.disk in the profile "+s.Plan.Profile.Name+" or in .clawrun.toml"))
}
