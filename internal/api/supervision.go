package api

import (
	"strings"
	"time"
)

// SupervisedVariable is set for an agent that `clawrun supervise` has started.
const SupervisedVariable = "CLAWRUN_SUPERVISED"

// Supervise holds the options of `clawrun supervise`.
type Supervise struct {
	// Base has the workspace, the profile, the run and the user's words.
	Base  Run
	Task  string
	Agent []string
	// RetryWith is a line for sh that starts the agent after a dead attempt, or "".
	RetryWith string
	// Contract is the file of checks, or "".
	Contract           string
	Retries, FixRounds int
	CheckWork          bool
	Timeout, Backoff   time.Duration
}

// EndRun asks for the commands of a run to be ended. The answer comes once history has all that they wrote.
// It has a note if the run's budget is spent.
type EndRun struct {
	As Run
	// KeepJobs spares all that commands have left running, and Keep spares the commands with these IDs.
	KeepJobs bool
	Keep     []string
	// KeepAll ends nothing, and only asks about the budget.
	KeepAll bool
}

// RunResult says what a supervised run came to.
type RunResult string

// These are the results of a supervised run.
const (
	RunDone           RunResult = "done"
	RunChecksFailed   RunResult = "checks_failed"
	RunDead           RunResult = "dead"
	RunRefused        RunResult = "refused"
	RunFailed         RunResult = "failed"
	RunHeld           RunResult = "held"
	RunOverBudget     RunResult = "budget_spent"
	RunIrreversible   RunResult = "irreversible"
	RunRollbackFailed RunResult = "rollback_failed"
	RunInterrupted    RunResult = "interrupted"
)

// Supervision is the summary of a supervised run.
type Supervision struct {
	Run       string    `json:"run"`
	Workspace string    `json:"workspace"`
	Result    RunResult `json:"result"`
	Reason    string    `json:"reason,omitempty"`
	// Reply is the stdout of the last turn that was kept, or else of the last attempt.
	Reply     string        `json:"reply"`
	Attempts  []Turn        `json:"attempts"`
	SelfCheck *Turn         `json:"self_check,omitempty"`
	FixRounds []Turn        `json:"fix_rounds"`
	Checks    []CheckResult `json:"checks"`
	Summary   Summary       `json:"summary"`
	Changes   []Change      `json:"changes"`
	Held      []Operation   `json:"held"`
	// Unrecorded has the first of the paths that changed outside this run's history, and NotUndone what it did beyond files.
	Unrecorded []string `json:"unrecorded"`
	NotUndone  []string `json:"not_undone"`
	Notes      []string `json:"notes"`
	Undo       string   `json:"undo"`
}

// Turn is one start of a supervised agent.
type Turn struct {
	Number   int    `json:"number"`
	Outcome  string `json:"outcome"`
	Detail   string `json:"detail,omitempty"`
	ExitCode int    `json:"exit_code"`
	// Operations counts those that it added to history.
	Operations int      `json:"operations"`
	Rollback   Reversal `json:"rollback,omitempty"`
	// Unrecorded has the first of the paths that its rollback did not restore, since no history has their changes.
	Unrecorded []string `json:"unrecorded,omitempty"`
}

// Reversal says how the rollback of a turn went. It is "" if none was tried.
type Reversal string

// These are the ways that a turn's rollback can go.
const (
	ReversalClean   Reversal = "clean"
	ReversalUnclean Reversal = "unclean" // All that history has was taken back, but other files have changed too.
	ReversalPartial Reversal = "partial"
	ReversalFailed  Reversal = "failed"
)

// Account says what shows a turn's outcome, and what became of its changes.
func (t Turn) Account() string {
	rollback := map[Reversal]string{
		ReversalClean:   "rolled back",
		ReversalUnclean: "not all rolled back, since no history has the changes to " + strings.Join(t.Unrecorded, ", "),
		ReversalPartial: "rolled back only in part",
		ReversalFailed:  "its rollback failed",
	}[t.Rollback]
	if t.Detail == "" || rollback == "" {
		return t.Detail + rollback
	}
	return t.Detail + "; " + rollback
}
