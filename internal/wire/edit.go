package wire

// EditStep says how far an agent's file tool has come.
type EditStep string

// The steps.
const (
	EditReads     EditStep = "reads" // it is about to read, and changes nothing
	EditBegins    EditStep = "begins"
	EditDone      EditStep = "done"
	EditFailed    EditStep = "failed"
	EditAbandoned EditStep = "abandoned" // for all of a session's that are still open
)

// Edit tells of a call of an agent's own file tool.
type Edit struct {
	Step          EditStep
	Session, Call string
	Tool          string
	Paths         []string // absolute
	// As is the command whose rights it has.
	As Run
}

// Tool tells of a call of any of an agent's tools: before it, for the budget, or after it, with its Output.
type Tool struct {
	Name, Input, Output string
	As                  Run
}
