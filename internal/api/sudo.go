package api

// Sudo is the part of an operation that asks the user to run a line outside the sandbox.
type Sudo struct {
	Line string `json:"line"`
	// Output is what the line printed. The operation has an exit code once that is known.
	Output string `json:"output,omitempty"`
	// Running is set by a wait whose time was up before the line had ended.
	Running bool `json:"running,omitempty"`
}

// SudoPlan is what the user must confirm on their terminal, and how their client then runs it.
type SudoPlan struct {
	ID, Line, Dir string
	// Others are the line's commands that are not under sudo.
	Others []string
	// ReadsMore means that it may use files that it does not name.
	ReadsMore bool
	// Variables has the names that it gets from the user's environment.
	Variables               []string
	SearchPath, Shell, Sudo string
}

// SudoEnded reports the outcome of an approved line.
type SudoEnded struct {
	ID   string
	Code int
	// Output is the end of what it printed, and Cut means that there was more.
	Output []byte
	Cut    bool
}

// MostSudoOutput is how many bytes of a line's output are kept.
const MostSudoOutput = 32 << 10
