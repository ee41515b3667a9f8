package history

import (
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// These limits keep a step's record small.
const mostChecks, longestWord, longestSentence, longestOutput = 100, 40, 1 << 10, 2 << 10

// noteStep journals what a supervisor did or found.
func (a asker) noteStep(note *api.NoteStep) (api.Reply, error) {
	if note.Run == "" || !slices.Contains([]api.StepKind{api.StepAttempt, api.StepSelfCheck, api.StepChecks, api.StepFix}, note.Kind) {
		return api.Reply{}, api.Fail(api.Misused, "a step needs a run and a known kind; run `clawrun stop`, and try again")
	}
	op, err := a.Store.Note(snapshot.Operation{
		ID: api.NewID(), Kind: snapshot.KindStep, Workspace: note.Workspace, Run: note.Run, User: a.Commands.Planner.User(),
		Line: note.Title(), Request: secret.Mask(note.Request), Step: storedStep(note.Step),
	}, snapshot.StateCommitted, "")
	if err != nil {
		return api.Reply{}, err
	}
	return api.Reply{Operations: []api.Operation{report.Operation(op)}}, nil
}

func storedStep(step api.Step) *snapshot.Step {
	stored := &snapshot.Step{Kind: string(step.Kind), Number: step.Number, Outcome: maskedStart(step.Outcome, longestWord), Detail: maskedStart(step.Detail, longestSentence)}
	if len(step.Checks) > mostChecks {
		stored.Detail = strings.TrimSpace(fmt.Sprintf("%s (only the first %d checks are kept, of %s)", stored.Detail, mostChecks, step.Tally()))
	}
	for _, c := range step.Checks[:min(len(step.Checks), mostChecks)] {
		stored.Checks = append(stored.Checks, snapshot.StepCheck{
			Quote: maskedStart(c.Quote, longestSentence), Command: maskedStart(c.Command, longestOutput), Status: maskedStart(string(c.Status), longestWord),
			ExitCode: c.ExitCode, TimedOut: c.TimedOut, Output: maskedEnd(c.Output, longestOutput), Review: maskedStart(c.Review, longestSentence),
		})
	}
	return stored
}

// maskedStart masks a text before it cuts it, so that no secret is cut in half.
func maskedStart(text string, longest int) string {
	if text = secret.Mask(strings.ToValidUTF8(text, "\uFFFD")); len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}

func maskedEnd(text string, longest int) string {
	if text = secret.Mask(strings.ToValidUTF8(text, "\uFFFD")); len(text) > longest {
		return "…" + strings.ToValidUTF8(text[len(text)-longest:], "")
	}
	return text
}
