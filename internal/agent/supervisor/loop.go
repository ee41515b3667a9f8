// Package supervisor runs a headless agent to its end: it retries dead attempts from a clean state, and has failed checks fixed.
//
// loop.go and decide.go make the decisions. All that they do to processes, files and history goes through effects, which machine.go has.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"clawrun/internal/agent/contract"
	"clawrun/internal/agent/deadrun"
	"clawrun/internal/api"
)

// effects is all that a supervisor does.
type effects interface {
	// turn runs the agent on the task and these further words. If it does not finish, its jobs are ended too.
	turn(ctx context.Context, retry bool, added string) (played, error)
	// rollBack takes back the latest turn. It returns the paths that are still not as they were before that.
	rollBack(played) (_ api.RolledBack, unrecorded []string, _ error)
	// predates reports whether a path was there before the run.
	predates(name string) bool
	check(context.Context) ([]api.CheckResult, error)
	review(ctx context.Context, results []api.CheckResult, reply string) error
	pause(context.Context, time.Duration)
	note(api.Step)
}

// played is a turn that has ended.
type played struct {
	api.Turn
	outcome deadrun.Outcome
	reply   string
	ops     []api.Operation
	// spent says which budget would stop the run's next call, if any.
	spent string
}

// hindrance says why the agent must not be started again, or returns "".
func (p played) hindrance() (api.RunResult, string) {
	result, reason := Hindrance(p.ops)
	if result == "" && p.spent != "" {
		return api.RunOverBudget, p.spent
	}
	return result, reason
}

// halt is the error that ends a run before its work is done.
type halt struct {
	result api.RunResult
	reason string
}

func (h halt) Error() string { return h.reason }

// loop is one supervised run.
type loop struct {
	api.Supervise
	effects
	hasChecks, hasModel bool

	report api.Supervision
	// latest is the last turn, even if it was rolled back, and deaths counts the dead ones.
	latest played
	deaths int
}

// run fills in the report.
func (l *loop) run(ctx context.Context) error {
	err := l.attempts(ctx)
	if err == nil {
		err = l.improve(ctx)
	}
	if err == nil {
		err = l.verdict()
	}
	switch stop, halted := errors.AsType[halt](err); {
	case err == nil:
		l.report.Result = api.RunDone
	case ctx.Err() != nil:
		l.report.Result, l.report.Reason = api.RunInterrupted, "it was interrupted, and the work so far stays"
	case halted:
		l.report.Result, l.report.Reason = stop.result, stop.reason
	default:
		l.report.Result, l.report.Reason = api.RunFailed, err.Error()
		return err
	}
	return nil
}

// attempts starts the agent until it finishes.
func (l *loop) attempts(ctx context.Context) error {
	for number := 1; ; number++ {
		p, err := l.play(ctx, number, number > 1, "")
		if p.Outcome == "" {
			return err
		} else if l.report.Reply = p.reply; err == nil {
			err = l.settleAttempt(&p)
		}
		l.report.Attempts = append(l.report.Attempts, p.Turn)
		l.noteTurn(api.StepAttempt, p.Turn)
		switch {
		case err != nil, p.outcome == deadrun.Finished:
			return err
		case number > l.Retries:
			return halt{api.RunDead, "no attempt finished; --retries allows more, and --retry-with gives them another command"}
		}
	}
}

// play runs one turn, after a pause if the last one died. Its Outcome is "" if the agent was not started.
func (l *loop) play(ctx context.Context, number int, retry bool, added string) (played, error) {
	if l.latest.outcome.Dead() {
		l.deaths++
		l.pause(ctx, Pause(l.Backoff, l.deaths))
	}
	if ctx.Err() != nil {
		return played{}, ctx.Err()
	}
	p, err := l.turn(ctx, retry, added)
	p.Number, p.Outcome, p.Operations = number, string(p.outcome), len(p.ops)
	if ctx.Err() != nil {
		p.Outcome, p.Detail, err = string(api.RunInterrupted), "", ctx.Err()
	}
	l.latest = p
	return p, err
}

// settleAttempt rolls back a dead attempt, or says why the run ends with it.
func (l *loop) settleAttempt(p *played) error {
	result, reason := p.hindrance()
	switch {
	case p.outcome == deadrun.Finished:
		return nil
	case p.outcome.Dead() && result != "":
		return halt{result, reason}
	case p.outcome.Dead():
		return l.takeBack(p)
	default:
		return notRetried(*p)
	}
}

func notRetried(p played) error {
	if p.outcome == deadrun.Refused {
		return halt{api.RunRefused, "the agent refused, which is never retried"}
	} else if result, reason := Hindrance(p.ops); result != "" {
		return halt{result, reason}
	}
	return halt{api.RunFailed, "the agent failed in a way that another try would not mend (" + p.Detail + ")"}
}

// takeBack rolls back a turn, and halts unless all that history has of it is gone.
func (l *loop) takeBack(p *played) error {
	if what := Irreversible(p.ops); what != "" {
		return halt{api.RunIrreversible, "the last turn was not rolled back or repeated, since clawrun cannot undo " + what + "; look at that before you start again"}
	}
	undone, unrecorded, err := l.rollBack(*p)
	switch p.Unrecorded = unrecorded; {
	case err != nil:
		p.Rollback = api.ReversalFailed
		return halt{api.RunRollbackFailed, "the last turn could not be rolled back: " + err.Error()}
	case undone.Partial:
		p.Rollback = api.ReversalPartial
		return halt{api.RunRollbackFailed, "the last turn was rolled back only in part, and left " + strings.Join(undone.NotUndone, "; ")}
	case len(unrecorded) > 0:
		// A new file, such as the agent's own log, costs no work. A change to an older one does, and a list that was cut short may hide one.
		if p.Rollback = api.ReversalUnclean; len(unrecorded) > mostDifferences || slices.ContainsFunc(unrecorded, l.predates) {
			return halt{api.RunRollbackFailed, "the last turn could not be rolled back, since no history has the changes to " + strings.Join(unrecorded, ", ") +
				"; restore those, and put `clawrun agent` before the agent's command, which records its own edits too"}
		}
	default:
		p.Rollback = api.ReversalClean
	}
	return nil
}

// improve checks the work of a finished attempt, and sends the agent back to it.
func (l *loop) improve(ctx context.Context) error {
	if err := l.runChecks(ctx, 0); err != nil {
		return err
	}
	if l.CheckWork && l.mayGoOn() {
		turn, err := l.round(ctx, api.StepSelfCheck, 1, selfCheck(l.report.Reply))
		if l.report.SelfCheck = turn; err != nil {
			return err
		}
	}
	for number := 1; number <= l.FixRounds && l.failing() > 0 && l.mayGoOn(); number++ {
		turn, err := l.round(ctx, api.StepFix, number, contract.FixRequest(l.report.Checks, l.hasModel))
		if turn != nil {
			l.report.FixRounds = append(l.report.FixRounds, *turn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// selfCheck says that the work is there already, since each turn is a new process that remembers nothing.
func selfCheck(reply string) string {
	const longest = 2000
	return "You have already worked on this, and your reply ended with:\n\n" + strings.TrimSpace(reply[max(0, len(reply)-longest):]) + "\n\n" + contract.SelfCheckRequest
}

func (l *loop) mayGoOn() bool {
	result, _ := l.latest.hindrance()
	return result == ""
}

func (l *loop) failing() int { return countChecks(l.report.Checks, api.CheckFailed) }

// round is a turn after the work was first finished. It is kept only if it finishes, and breaks no check.
func (l *loop) round(ctx context.Context, kind api.StepKind, number int, added string) (*api.Turn, error) {
	p, err := l.play(ctx, number, len(l.report.Attempts) > 1, added)
	if p.Outcome == "" {
		return nil, err
	}
	var after []api.CheckResult
	if err == nil && p.outcome == deadrun.Finished && l.hasChecks {
		after, err = l.check(ctx)
	}
	if broken := Broken(l.report.Checks, after); err == nil && len(broken) > 0 {
		p.Outcome, p.Detail = brokeChecks, fmt.Sprintf("it broke the check for %q", broken[0].Quote)
	}
	harmful := p.Outcome != string(deadrun.Finished)
	if err == nil && harmful {
		err = l.takeBack(&p)
	}
	l.noteTurn(kind, p.Turn)
	if kind == api.StepSelfCheck {
		number = 0
	}
	switch _, halted := errors.AsType[halt](err); {
	case err != nil && !halted:
		return &p.Turn, err
	case harmful:
		// The report must be true of the files as they now are, whatever the rollback left.
		err = cmp.Or(l.runChecks(ctx, number), err)
	default:
		l.report.Reply = p.reply
		l.accept(ctx, number, after)
	}
	if err == nil && (p.outcome == deadrun.Refused || p.outcome == deadrun.Failed) && (kind == api.StepFix || l.failing() > 0) {
		err = notRetried(p)
	}
	return &p.Turn, err
}

// brokeChecks is the outcome of a round that finished, and made a check fail.
const brokeChecks = "broke_checks"

func (l *loop) runChecks(ctx context.Context, round int) error {
	if !l.hasChecks {
		return nil
	}
	results, err := l.check(ctx)
	if err == nil {
		l.accept(ctx, round, results)
	}
	return err
}

// accept makes these the run's results, once the model has reviewed their failures.
func (l *loop) accept(ctx context.Context, round int, results []api.CheckResult) {
	if len(results) == 0 {
		return
	}
	KeepDismissals(l.report.Checks, results)
	if l.report.Checks = results; l.hasModel && l.failing() > 0 {
		if err := l.review(ctx, results, l.latest.reply); err != nil && ctx.Err() == nil {
			l.report.Notes = slices.Compact(append(l.report.Notes, "the failures stand unreviewed: "+err.Error()))
		}
	}
	outcome := api.CheckPassed
	if l.failing() > 0 {
		outcome = api.CheckFailed
	}
	l.note(api.Step{Kind: api.StepChecks, Number: round, Outcome: string(outcome), Checks: slices.Clone(results)})
}

// verdict says why the work is not done, if it is not. Where no check has passed, a call that was stopped leaves that in doubt.
func (l *loop) verdict() error {
	stopped := slices.DeleteFunc(slices.Clone(l.latest.ops), func(op api.Operation) bool { return op.State != "held" && op.State != "denied" })
	result, reason := Hindrance(stopped)
	if l.failing() == 0 {
		if result == "" || countChecks(l.report.Checks, api.CheckPassed) > 0 {
			return nil
		}
		return halt{result, reason}
	}
	failed := fmt.Sprintf("%d of %d checks failed", l.failing(), len(l.report.Checks))
	if result, reason = l.latest.hindrance(); result != "" {
		return halt{result, failed + ", and the agent was not sent back: " + reason}
	}
	return halt{api.RunChecksFailed, failed}
}

func (l *loop) noteTurn(kind api.StepKind, turn api.Turn) {
	step := api.Step{Kind: kind, Number: turn.Number, Outcome: turn.Outcome, Detail: turn.Account()}
	if turn.Outcome == brokeChecks && turn.Rollback == api.ReversalClean {
		step.Outcome, step.Detail = "rolled_back", turn.Detail
	}
	l.note(step)
}
