package turns

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"clawrun/internal/agent/contract"
	"clawrun/internal/agent/deadrun"
	"clawrun/internal/agent/supervisor"
	"clawrun/internal/api"
	"clawrun/internal/policy/reviewer"
)

func (t *turn) model() contract.Model {
	return contract.Model{Policy: t.profile.Policy, Key: os.Getenv(reviewer.KeyVariable)}
}

func (t *turn) hasModel() bool { return t.profile.Policy.ReviewerURL != "" }

// findContract takes the file's checks if they are about this request, or else the model's. It may find none.
func (t *turn) findContract(ctx context.Context) error {
	settings := t.profile.Supervisor
	if settings.Contract != "" {
		found, err := contract.Load(settings.Contract, t.task())
		if err == nil {
			t.Contract = &found
		}
		if !errors.Is(err, contract.ErrNotQuoted) {
			return err
		}
	}
	if !settings.Checks || t.task() == "" {
		return nil
	}
	written, err := t.model().Write(ctx, t.task())
	if err == nil {
		t.Contract = &written
	} else if api.AsFailure(err).Kind == api.Misused {
		t.tell("the work was not checked, since the model wrote no usable check") // Many requests, such as a question, have none.
		return nil
	}
	return err
}

// check runs the contract, and has the model review its failures.
func (t *turn) check(ctx context.Context) ([]api.CheckResult, error) {
	results, err := t.Contract.Run(ctx, t.daemon, t.As)
	if err != nil || !t.hasModel() {
		return results, err
	}
	supervisor.KeepDismissals(t.Results, results)
	if err := t.model().Review(ctx, *t.Contract, results, t.Reply); err != nil {
		t.tell("%v", err)
	}
	return results, ctx.Err()
}

func having(status api.CheckStatus, results []api.CheckResult) []api.CheckResult {
	return slices.DeleteFunc(slices.Clone(results), func(result api.CheckResult) bool { return result.Status != status })
}

func quotes(results []api.CheckResult) string {
	var all []string
	for _, result := range results {
		all = append(all, fmt.Sprintf("%q", result.Quote))
	}
	return strings.Join(all, ", ")
}

func (t *turn) noteChecks(results []api.CheckResult) error {
	outcome := api.CheckPassed
	if len(having(api.CheckFailed, results)) > 0 {
		outcome = api.CheckFailed
	}
	return t.note(api.Step{Kind: api.StepChecks, Number: t.Rounds, Outcome: string(outcome), Checks: results})
}

// afterFix checks a fix round, and rolls it back if it broke a check that had passed.
func (t *turn) afterFix(ctx context.Context, step api.Step) (string, error) {
	results, err := t.check(ctx)
	if err != nil {
		return "", errors.Join(err, t.note(step))
	}
	outcome := deadrun.Outcome(step.Outcome)
	broken, preface, goesOn := supervisor.Broken(t.Results, results), "", outcome == deadrun.Finished || outcome.Dead()
	if len(broken) == 0 {
		t.Results = results
	} else if why := t.takeBack(); why != "" {
		t.Results, goesOn, step.Detail = results, false, fmt.Sprintf("it broke %s, and stays, since %s", quotes(broken), why)
		t.tell("fix round %d: %s", t.Rounds, step.Detail)
	} else {
		step.Outcome, step.Detail = rolledBack, "it broke "+quotes(broken)
		t.tell("fix round %d was rolled back, since %s", t.Rounds, step.Detail)
		preface = fmt.Sprintf("Your last changes were rolled back, since they broke what had passed: %s.\n\n", quotes(broken))
	}
	if err := errors.Join(t.note(step), t.noteChecks(results)); err != nil {
		return "", err
	}
	t.Final = t.Final || !goesOn
	return t.askForFix(preface)
}

// askForFix reports the checks, and starts a fix round if one has failed and another round is allowed.
func (t *turn) askForFix(preface string) (string, error) {
	failed, most := having(api.CheckFailed, t.Results), t.profile.Supervisor.FixRounds
	tally := fmt.Sprintf("checks: %d of %d passed", len(having(api.CheckPassed, t.Results)), len(t.Results))
	if dismissed := having(api.CheckDismissed, t.Results); len(dismissed) > 0 {
		tally += "; dismissed: " + quotes(dismissed)
	}
	if t.tell("%s", tally); len(failed) == 0 {
		return "", nil
	}
	switch t.tell("failed: %s", quotes(failed)); {
	case t.Rounds >= most:
		t.tell("no fix round is left (supervisor.fix_rounds is %d)", most)
		return "", nil
	case t.obstacle() != "":
		t.tell("no fix round follows, since %s", t.obstacle())
		return "", nil
	}
	// A check prints what the workspace holds, so policy must know it as a tool's output.
	var outputs strings.Builder
	for _, result := range failed {
		outputs.WriteString(result.Output + "\n")
	}
	if _, err := t.daemon.Ask(api.Request{Tool: &api.Tool{Name: "check", Output: outputs.String(), As: t.As}}, nil); err != nil {
		return "", err
	}
	t.Asked = api.StepFix
	t.Rounds++
	t.tell("the agent was sent back for fix round %d of %d", t.Rounds, most)
	return preface + contract.FixRequest(t.Results, t.hasModel()), nil
}
