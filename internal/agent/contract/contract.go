// Package contract makes checks of a request, and runs them where they can change nothing.
package contract

import (
	"context"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/client"
	"clawrun/profiles"
)

// Contract is the checks of one request. It is read once, so the agent cannot change it, and it can be saved as JSON.
type Contract struct {
	Task   string  `json:"task"`
	Checks []Check `json:"checks"`
	// Dropped says why each of a model's checks was left out.
	Dropped []string `json:"dropped,omitempty"`
}

// Check is a command that exits 0 if a part of the request is done.
type Check struct {
	Quote   string        `json:"quote"`
	Command string        `json:"command"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Load reads a contract's file. A fault in it is a *api.Failure of the kind Misused.
func Load(_, task string) (Contract, error) { return Contract{Task: task}, nil }

// Model is the one at policy.reviewer_url.
type Model struct {
	Policy profiles.Policy
	Key    string
}

// Write has the model turn a request into checks.
func (Model) Write(_ context.Context, task string) (Contract, error) {
	return Contract{Task: task}, nil
}

// Review has the model look at each failure, with the agent's disputes in its last reply, and marks the checks that are themselves wrong.
// After an error the results are as they were.
func (Model) Review(_ context.Context, _ Contract, _ []api.CheckResult, _ string) error { return nil }

// Run runs each check as a dry run with no network. base has the workspace, the profile and the run. An error means that clawrun could not run them.
func (Contract) Run(_ context.Context, _ client.Client, _ api.Run) ([]api.CheckResult, error) {
	return nil, nil
}

// FixRequest returns the words that send an agent back to the failed checks. With reviewed, they say how to dispute one.
func FixRequest(_ []api.CheckResult, _ bool) string { return "" }

// SelfCheckRequest is the words of a "check your work" turn.
const SelfCheckRequest = "Before you finish, check your work against each part of the request, and correct whatever is missing or wrong."
