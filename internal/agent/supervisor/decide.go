package supervisor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/intent"
)

// Pause returns how long to wait before a retry, which counts from 1.
func Pause(first time.Duration, retry int) time.Duration {
	longest, pause := max(first, time.Minute), first
	for ; retry > 1 && pause > 0 && pause < longest; retry-- {
		pause *= 2
	}
	return min(pause, longest)
}

// Hindrance says what policy or the user put in the way of these operations, or returns "".
// A hold counts even after its answer, since another try would ask the same question again.
func Hindrance(ops []api.Operation) (result api.RunResult, reason string) {
	for _, op := range ops {
		switch {
		case op.State == "held":
			return api.RunHeld, fmt.Sprintf("%[1]s is held; answer with `clawrun approve %[1]s` or `clawrun reject %[1]s`", op.ID)
		case result != "":
		case op.Answer != nil || decided(op, api.DecidedApprove, api.DecidedReject):
			result, reason = api.RunHeld, op.ID+" needed your answer, which holds for it alone"
		case op.State == "denied" && strings.Contains(op.Reason, "(budget."):
			result, reason = api.RunOverBudget, op.Reason
		case op.State == "denied" || decided(op, api.DecidedRefuse):
			result, reason = api.RunRefused, fmt.Sprintf("clawrun refused %[1]s; `clawrun show %[1]s` says why", op.ID)
		}
	}
	return result, reason
}

func decided(op api.Operation, decisions ...api.Decision) bool {
	return op.Judgement != nil && slices.Contains(decisions, op.Judgement.Decision)
}

// Irreversible names the first thing that these operations did and no rollback takes back, or returns "".
func Irreversible(ops []api.Operation) string { return cmp.Or(irreversibles(ops)...) }

func irreversibles(ops []api.Operation) (found []string) {
	for _, op := range ops {
		if what := beyondHistory(op); what != "" {
			found = append(found, fmt.Sprintf("%s (%s)", what, op.ID))
		}
	}
	return found
}

func beyondHistory(op api.Operation) string {
	switch {
	case len(op.NotUndone) > 0:
		return strings.Join(op.NotUndone, "; ")
	case op.UsedDocker:
		return "what Docker did"
	case op.Sudo != nil && op.State == "committed":
		return "a command that ran with sudo"
	case len(op.Connections) == 0:
		return ""
	}
	// A connection to the web or to ssh may be a fetch, so only the command's text tells.
	text := shellparse.Read([]string{"bash", "-c", "--", op.Command})
	if slices.ContainsFunc(text.All, pushes) {
		return "a push to " + strings.Join(op.Connections, ", ")
	}
	for _, act := range intent.Read(text) {
		if act.Final && !act.Wipes { // A database that is not in history is in NotUndone.
			return "a command that " + act.Reason
		}
	}
	return ""
}

func pushes(argv []string) bool {
	at := slices.Index(argv, "push")
	return at > 0 && path.Base(argv[0]) == "git" && argv[at-1] != "stash" && !slices.Contains(argv, "--dry-run")
}

// Broken returns the checks that passed before a round, and do not pass after it.
func Broken(before, after []api.CheckResult) (broken []api.CheckResult) {
	for i, now := range after {
		if i < len(before) && before[i].Status == api.CheckPassed && now.Status != api.CheckPassed {
			broken = append(broken, now)
		}
	}
	return broken
}

// KeepDismissals spares a check that a review has found wrong from being judged again.
func KeepDismissals(before, after []api.CheckResult) {
	for i, earlier := range before {
		if i < len(after) && earlier.Status == api.CheckDismissed && after[i].Status == api.CheckFailed {
			after[i].Status, after[i].Review = earlier.Status, earlier.Review
		}
	}
}

func countChecks(results []api.CheckResult, status api.CheckStatus) (n int) {
	for _, result := range results {
		if result.Status == status {
			n++
		}
	}
	return n
}

// ownOperations returns the operations of a run that are not among its earlier ones, nor from their jobs.
func ownOperations(all, earlier []api.Operation) []api.Operation {
	known := map[string]bool{}
	for _, op := range earlier {
		known[op.ID] = true
	}
	return slices.DeleteFunc(all, func(op api.Operation) bool { return known[op.ID] || known[op.Job] })
}
