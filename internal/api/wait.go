package api

import "time"

// Wait asks for an operation once it is settled. The reply has the operation that was named, and then each that took its place.
type Wait struct {
	Ref
	// Timeout, if set, is how long to wait before the reply is sent anyway.
	Timeout *time.Duration
}

// WaitResult says what became of an operation that was waited for.
type WaitResult string

// These are the results of a wait.
const (
	WaitApproved WaitResult = "approved" // This is also the result for an operation that needed no approval.
	WaitRejected WaitResult = "rejected" // This is also the result for one that clawrun itself discarded or refused.
	WaitHeld     WaitResult = "held"
)

// WaitResult returns what a wait that ends at this operation has come to.
func (op Operation) WaitResult() WaitResult {
	if op.Sudo != nil && op.Sudo.Running {
		return WaitHeld
	}
	switch op.State {
	case "committed":
		return WaitApproved
	case "held", "running":
		return WaitHeld
	default:
		return WaitRejected
	}
}
