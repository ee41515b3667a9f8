package turns

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"clawrun/internal/agent/contract"
	"clawrun/internal/agent/deadrun"
	"clawrun/internal/agent/supervisor"
	"clawrun/internal/api"
)

const rolledBack = "rolled_back"

// decide returns the words that send the agent back, or "". ended is the turn that the agent was asked for.
func (t *turn) decide(ctx context.Context, ended api.StepKind) (string, error) {
	outcome, evidence := deadrun.Classify(deadrun.End{Reply: t.Reply, Errors: t.Error, Code: min(len(t.Error), 1)})
	step := api.Step{Kind: ended, Number: 1, Outcome: string(outcome), Detail: evidence}
	if ended == "" && !outcome.Dead() {
		return "", nil // The agent has gone on by itself, as it does when a background job ends.
	}
	err := t.survey()
	if err != nil {
		return "", err
	}
	switch ended {
	case api.StepFix:
		step.Number = t.Rounds
		return t.afterFix(ctx, step)
	case api.StepAttempt, "":
		t.Attempts++
		step.Kind, step.Number = api.StepAttempt, t.Attempts
	}
	if outcome.Dead() && ended != api.StepSelfCheck {
		return t.afterDeath(ctx, step, ended != "")
	}
	if err := t.note(step); err != nil {
		return "", err
	}
	settings := t.profile.Supervisor
	if outcome.Dead() {
		t.tell("the agent's check of its work died (%s)", evidence)
	} else if _, why := supervisor.Hindrance(t.operations); why != "" || outcome != deadrun.Finished {
		return "", nil // The agent's own reply, or the hold's notice, tells the user.
	}
	if settings.CheckWork && !t.SelfChecked && t.obstacle() == "" {
		t.Asked, t.SelfChecked = api.StepSelfCheck, true
		t.tell("the agent was sent back to check its work")
		return contract.SelfCheckRequest, nil
	}
	if err := t.findContract(ctx); err != nil || t.Contract == nil {
		return "", err
	}
	if t.Results, err = t.check(ctx); err == nil {
		err = t.noteChecks(t.Results)
	}
	if err != nil {
		return "", err
	}
	return t.askForFix("")
}

// survey finds what the turn has done, and whether the run has any budget left.
func (t *turn) survey() error {
	all, err := supervisor.Operations(t.daemon, t.As.Run)
	if err != nil {
		return err
	}
	// The daemon selects by time, since an operation's view has only whole seconds.
	recent, err := t.daemon.Ask(api.Request{Log: &api.Log{Limit: -1, All: true, Since: t.Since}}, nil)
	if err != nil {
		return err
	}
	jobs, err := t.daemon.Jobs()
	if err != nil {
		return err
	}
	earlier := map[string]bool{}
	for _, op := range all {
		earlier[op.ID] = op.Run == t.As.Run
	}
	for _, op := range recent.Operations {
		earlier[op.ID] = false
	}
	t.job = ""
	for _, job := range jobs {
		if job.Agent != "" {
			earlier[job.ID] = false // A whole agent's edits are those of a job that outlasts its turns.
		} else if !earlier[job.ID] && slices.ContainsFunc(all, func(op api.Operation) bool { return op.ID == job.ID }) {
			t.job = job.ID
		}
	}
	t.operations = slices.DeleteFunc(all, func(op api.Operation) bool { return earlier[op.ID] || earlier[op.Job] })
	reply, err := t.daemon.Ask(api.Request{EndRun: &api.EndRun{As: t.As, KeepAll: true}}, nil)
	t.spent = strings.Join(reply.Notes, "; ")
	return err
}

// takeBack rolls the turn back, or says why it cannot. It ends no job, since the user may be using it.
func (t *turn) takeBack() string {
	if err := t.survey(); err != nil { // A job may have written since the last survey.
		return err.Error()
	} else if t.job != "" {
		return fmt.Sprintf("the job %s is still running, and could write again", t.job)
	}
	if what := supervisor.Irreversible(t.operations); what != "" {
		return "clawrun cannot undo " + what
	} else if _, err := supervisor.RollBack(t.daemon, t.As, t.operations); err != nil {
		return "it could not be rolled back: " + err.Error()
	}
	return ""
}

// obstacle says why the agent must not be sent back, or returns "".
func (t *turn) obstacle() string {
	if _, why := supervisor.Hindrance(t.operations); why != "" {
		return why
	} else if t.Final {
		return "the agent cannot be sent back from here"
	}
	return t.spent
}

// afterDeath records a dead attempt. If it may be retried, it also rolls it back.
func (t *turn) afterDeath(ctx context.Context, step api.Step, mayRetry bool) (string, error) {
	retries := t.profile.Supervisor.Retries
	died := fmt.Sprintf("the run died (%s)", step.Detail)
	stop := func(why string) (string, error) {
		if why != "" {
			died += ", and was not retried, since " + why
			step.Detail += "; not retried, since " + why
		}
		t.tell("%s; `clawrun log --run %s` shows what it did", died, t.As.Run)
		return "", t.note(step)
	}
	switch {
	case retries == 0, !mayRetry:
		return stop("")
	case t.Attempts > retries:
		return stop(fmt.Sprintf("supervisor.retries is %d", retries))
	case t.obstacle() != "":
		return stop(t.obstacle())
	}
	// The pause comes first, so that an interrupt during it leaves the files alone.
	select {
	case <-time.After(supervisor.Pause(time.Second, t.Attempts)):
	case <-ctx.Done():
		return stop("its hook was ended")
	}
	if why := t.takeBack(); why != "" {
		return stop(why)
	}
	step.Detail += "; rolled back"
	t.tell("%s, so it was rolled back for retry %d of %d", died, t.Attempts, retries)
	t.Asked = api.StepAttempt
	return "Your last attempt ended without an answer. All that it changed in files has been rolled back, so do not rely on it. " +
		"Do the user's request again from the start, and end with a reply.", t.note(step)
}
