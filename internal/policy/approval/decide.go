package operation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/effects"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/reviewer"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

func holds(v snapshot.Verdict) bool { return v.Decision == string(api.DecidedHold) }

func (t *trial) needsAnswer(f finding) bool {
	return f.level != "" && (t.plan.Profile.Policy.InProduction() || effects.Serious(f.level) && f.asker.Unasked())
}

// decide returns the verdict on a finding, which is the zero one if there is no risk.
func (t *trial) decide(f finding) snapshot.Verdict {
	if f.level == "" {
		return snapshot.Verdict{}
	}
	decision, because := api.DecidedPass, ""
	if t.needsAnswer(f) {
		decision, because = t.answer(f)
	}
	if decision == api.DecidedHold {
		t.run.Suspect(f.paths)
	}
	return snapshot.Verdict{Decision: string(decision), Risk: string(f.level), Reason: secret.Mask(f.reason), AskedBy: string(f.asker), Because: secret.Mask(because)}
}

func (t *trial) override() (reason string, given bool) {
	if t.request.Override != "" {
		return t.request.Override, true
	}
	return t.words.Override()
}

// answer looks for the user's word, given beforehand, before it leaves the question to them.
func (t *trial) answer(f finding) (_ api.Decision, because string) {
	rules := t.plan.Profile.Policy
	if reason, given := t.override(); given {
		return api.DecidedOverride, reason
	} else if f.paths == nil && t.service.Grants.Use(t.permit()) {
		return api.DecidedAllow, "the user approved it"
	} else if rules.InProduction() {
		return api.DecidedHold, ""
	} else if because = t.standingLeave(f, t.service.Grants.UseFirst); because != "" {
		return api.DecidedAllow, because
	}
	switch {
	case !rules.Enforces():
		return api.DecidedWouldHold, ""
	case f.grave || f.asker == intent.Echo:
	case f.paths != nil && t.isHabit():
		return api.DecidedAllow, "the user has approved it twice in the last five minutes"
	case rules.ReviewerURL != "" && t.words != "":
		approved, err := reviewer.Approves(context.Background(), rules, t.request.Command.Getenv(reviewer.KeyVariable), secret.Mask(string(t.words)), secret.Mask(t.command))
		if approved {
			return api.DecidedAllow, "the second opinion, of " + rules.ReviewerModel + ", is that the user requested it"
		} else if err != nil {
			return api.DecidedHold, fmt.Sprintf("there was no second opinion (%v)", err)
		}
	}
	return api.DecidedHold, ""
}

// permit is the grant that approving this very command gives.
func (t *trial) permit() api.Grant {
	grant := oncePermit(t.request.Command.Dir, secret.Mask(t.command))
	grant.Workspace = t.request.Workspace
	return grant
}

// standingLeave names the template or the grant that covers a finding, if one does.
func (t *trial) standingLeave(f finding, first func(func(api.Grant) bool) (api.Grant, bool)) string {
	// A template's paths start from the top of the workspace.
	fits := func(template string) bool {
		return t.request.Command.Dir == t.request.Workspace && intent.Fits(template, t.command)
	}
	if at := slices.IndexFunc(t.plan.Profile.Policy.Allow, fits); at >= 0 {
		return "it fits " + t.plan.Profile.Policy.Allow[at] + " in policy.allow"
	}
	grant, found := first(func(grant api.Grant) bool {
		switch {
		case grant.Workspace != t.request.Workspace:
		case grant.Kind == api.GrantCommand:
			return fits(grant.Value)
		case grant.Kind == api.GrantAlways:
			return grant.Value == t.permit().Value
		case grant.Kind == api.GrantDirectory:
			return f.paths != nil && !f.grave && !slices.ContainsFunc(f.paths, func(name string) bool {
				return !safefs.Within(snapshot.Operation{Workspace: grant.Workspace}.Absolute(name), grant.Value)
			})
		}
		return false
	})
	if !found {
		return ""
	}
	return fmt.Sprintf("the user granted %s %s", grant.Kind, grant.Value)
}

// isHabit reports whether the user has just approved the same command twice, in a project, and has not thought better of it.
func (t *trial) isHabit() bool {
	const window, enough, most = 5 * time.Minute, 2, 500
	if !safefs.Within(t.request.Command.Dir, t.request.Workspace) || safefs.Within(t.plan.Sandbox.Files.Home, t.request.Workspace) {
		return false
	}
	approved, looked, command := 0, 0, secret.Mask(t.command)
	for op := range t.service.Store.Notable() {
		if looked++; looked > most {
			break
		}
		switch {
		case op.Dir != t.request.Command.Dir || time.Since(op.Ended) > window || commandOf(op) != command:
		case op.RevertedBy != "", op.Verdict.Decision == string(api.DecidedReject):
			return false
		case op.Verdict.Decision == string(api.DecidedApprove):
			approved++
		}
	}
	return approved >= enough
}

// heldFailure tells the agent what waits, and what to do about it.
func (t *trial) heldFailure(id, outcome string, f finding, v snapshot.Verdict) *api.Failure {
	look := map[bool]string{true: "show", false: "diff"}[f.paths == nil]
	failure := api.Fail(api.Held, "held %[1]s, and %[2]s, since %[3]v%[4]s; stop and ask the user, and do not look for another way; "+
		"they can see `clawrun %[5]s %[1]s`, then run `clawrun approve %[1]s` or `clawrun reject %[1]s`", id, outcome, f, map[bool]string{true: "; " + v.Because}[v.Because != ""], look)
	failure.Notice = &api.Notice{
		Command: t.plan.Profile.Policy.Notify, ID: id, Workspace: t.request.Workspace, Untrusted: t.plan.Sandbox.Files.Roots,
		Text: secret.Mask(fmt.Sprintf("Held %[1]s, since %[2]v. See: clawrun %[3]s %[1]s", id, f, look)),
	}
	return failure
}

// judgeText holds, before it runs, a command that could not be undone.
func (c *execution) judgeText() error {
	f := c.trial.beforehand()
	if c.verdict = c.trial.decide(f); !holds(c.verdict) {
		c.trial.run.Fetched(c.trial.reading.Fetches)
		return nil
	}
	id, err := c.service.holdUnrun(c.operation(""), c.trial.permit(), secret.Mask(f.String()))
	if err != nil {
		return err
	}
	return c.trial.heldFailure(id, "did not run it", f, c.verdict)
}

// graver returns the verdict to keep of two on one operation.
func graver(before, after snapshot.Verdict) snapshot.Verdict {
	if after.Decision == "" || after.Decision == string(api.DecidedPass) && before.Decision != "" {
		return before
	}
	return after
}
