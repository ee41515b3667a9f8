package api

// Result is what became of a command, as --result-file writes it.
type Result struct {
	Status ResultStatus `json:"status"`
	// ExitCode is the command's own, and nil if it never started or its task died.
	ExitCode  *int       `json:"exit_code"`
	Operation *Operation `json:"operation,omitempty"`
	// Holds are the operations that the command has left waiting. The cause of ResultHeld comes first.
	Holds []Hold   `json:"holds"`
	Error *Failure `json:"error,omitempty"`
}

// ResultStatus tells clawrun's own outcomes from a command's exit status.
type ResultStatus string

// These are the outcomes of a command.
const (
	ResultRan      ResultStatus = "ran"
	ResultTimedOut ResultStatus = "timed_out"
	ResultHeld     ResultStatus = "held"
	ResultDenied   ResultStatus = "denied"
	ResultFailed   ResultStatus = "failed"
)

// Hold is an operation that waits for the user.
type Hold struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
	// Rerun means that an approval applies nothing, and lets the command pass when it is run again.
	Rerun bool `json:"rerun"`
}

// Waiting names the operation that a failure of the kind Held leaves for the user, and returns the failure.
func (f *Failure) Waiting(id string) *Failure {
	f.Hold = id
	return f
}
