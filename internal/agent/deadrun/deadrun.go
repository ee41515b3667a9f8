// Package deadrun tells a run that died from one that finished, whatever its status says.
package deadrun

// End is how an agent's run ended.
type End struct {
	// Reply is its last message, or all of its stdout. Errors is the end of its stderr, or the error that it reported.
	Reply, Errors string
	// Code is its exit status, and TimedOut means that it was ended for taking too long.
	Code     int
	TimedOut bool
}

// Outcome is what became of a run.
type Outcome string

// These are the outcomes.
const (
	Finished   Outcome = "finished"
	Empty      Outcome = "empty"
	Fallback   Outcome = "fallback"
	Timeout    Outcome = "timeout"
	Overloaded Outcome = "overloaded"
	Refused    Outcome = "refused"
	Failed     Outcome = "failed" // It gave an error that another try would give too, such as a bad login.
)

// Dead reports whether another try may do better.
func (o Outcome) Dead() bool { return o == Empty || o == Fallback || o == Timeout || o == Overloaded }

// Classify returns the outcome, and a few words on what shows it.
func Classify(End) (_ Outcome, evidence string) { return Finished, "" }
