package api

import "time"

// Since asks for the operations that have come to a new state after a cursor, oldest first. Running ones come when they have ended.
type Since struct {
	// Cursor is from an earlier answer, or empty for all of history.
	Cursor []byte
	// Patches asks for each operation's patch.
	Patches bool
}

// Updates is the answer to Since. After a crash, it may repeat earlier ones.
type Updates struct {
	Updates []Update
	// Cursor follows these, and More means that there are others after it.
	Cursor []byte
	More   bool
}

// Update is an operation in its present state.
type Update struct {
	// Time is when it came to that state.
	Time time.Time
	// Started is exact, where the operation has whole seconds.
	Started time.Time
	// Operation has at most MostUpdateChanges of its changes.
	Operation Operation
	// Digest stands for a held operation's command, directory, permit and exact changes.
	Digest string
	// Patch has no secrets of env files, and is cut at MostPatch bytes.
	Patch []byte
	// Restated means that only RolledBackBy is new.
	Restated bool
}

// These bound an Update.
const (
	MostUpdateChanges = 200
	MostPatch         = 4 << 20
)
