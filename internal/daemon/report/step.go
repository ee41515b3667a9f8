package report

import (
	"clawrun/internal/api"
	"clawrun/snapshot"
)

// Step returns a supervisor's step as clients see it, or nil.
func Step(step *snapshot.Step) *api.Step {
	if step == nil {
		return nil
	}
	view := &api.Step{Kind: api.StepKind(step.Kind), Number: step.Number, Outcome: step.Outcome, Detail: step.Detail}
	for _, c := range step.Checks {
		view.Checks = append(view.Checks, api.CheckResult{
			Quote: c.Quote, Command: c.Command, Status: api.CheckStatus(c.Status), ExitCode: c.ExitCode, TimedOut: c.TimedOut, Output: c.Output, Review: c.Review,
		})
	}
	return view
}
