package api

// CheckResult is the outcome of one check of a contract.
type CheckResult struct {
	Quote    string      `json:"quote"`
	Command  string      `json:"command"`
	Status   CheckStatus `json:"status"`
	ExitCode int         `json:"exit_code"`
	TimedOut bool        `json:"timed_out,omitempty"`
	// Output is the end of what it printed.
	Output string `json:"output,omitempty"`
	// Review is the model's reason, if it has looked at a failure.
	Review string `json:"review,omitempty"`
}

// CheckStatus says how a check went.
type CheckStatus string

// These are the statuses of a check.
const (
	CheckPassed    CheckStatus = "passed"
	CheckFailed    CheckStatus = "failed"
	CheckDismissed CheckStatus = "dismissed" // It failed, and the review found the check itself wrong.
)

// Step is something that a supervisor did or found in a run. History keeps it as an operation that changes nothing.
type Step struct {
	Kind StepKind `json:"kind"`
	// Number counts the attempts, or the fix rounds, from 1. For checks it is the round that they follow, or 0.
	Number int `json:"number"`
	// Outcome is a word such as "finished", "empty" or "rolled_back", and Detail says more.
	Outcome string        `json:"outcome"`
	Detail  string        `json:"detail,omitempty"`
	Checks  []CheckResult `json:"checks,omitempty"`
}

// StepKind says what a step is.
type StepKind string

// These are the kinds of step. Each is noted when it has ended.
const (
	StepAttempt   StepKind = "attempt"
	StepSelfCheck StepKind = "self_check"
	StepChecks    StepKind = "checks"
	StepFix       StepKind = "fix"
)

// NoteStep asks for a step to be journaled.
type NoteStep struct {
	Step
	Run, Workspace, Request string
}
