package api

import "clawrun/internal/format/fileedit"

// EditStep says how far an agent's file tool has come.
type EditStep string

// These are the steps of a file tool's call.
const (
	EditReads     EditStep = "reads"    // The tool is about to read the paths.
	EditLists     EditStep = "lists"    // The tool is about to list all names below the paths.
	EditSearches  EditStep = "searches" // The tool is about to read all content below the paths.
	EditChecks    EditStep = "checks"   // The tool would write, but there is nothing to save.
	EditBegins    EditStep = "begins"
	EditDone      EditStep = "done"
	EditFailed    EditStep = "failed"
	EditRan       EditStep = "ran"       // A shell tool has ended, and the next tool may look for what it left in /tmp.
	EditAbandoned EditStep = "abandoned" // This ends all of a session's edits that are still open.
)

// OnlyReads reports whether the step is that of a tool which changes nothing.
func (s EditStep) OnlyReads() bool { return s == EditReads || s == EditLists || s == EditSearches }

// Edit tells of a call of an agent's own file tool.
type Edit struct {
	Step          EditStep
	Session, Call string
	Tool          string
	Paths         []string // The paths are absolute.
	// Alternatives are other paths that the call might mean. They are checked and saved too, but do not name the operation.
	Alternatives []string
	// Notes has the patterns of the agent's own temporary files, which are neither checked nor saved.
	Notes []string
	// Changes are what the call would do, if its input tells that exactly and it may have to be held.
	Changes []fileedit.Change `cbor:",omitempty"`
	// Line and Output are those of a shell tool.
	Line, Output string
	// As describes a command, and the call gets the same access.
	As Run
}

// Tool tells of a call of any of an agent's tools: before it, for the budget, or after it, with its Output.
type Tool struct {
	Name, Input, Output string
	As                  Run
}
