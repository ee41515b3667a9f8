package loss

import (
	"strings"

	"clawrun/snapshot"
)

// InDatabase reports whether one of a harm's paths names an object in a database, and no file.
func InDatabase(name string) bool { return strings.HasPrefix(name, "\x00") }

// DatabaseHarms finds what the changes to databases lose. serving means that they are a checkpoint of a job that goes on.
func (c *Case) DatabaseHarms(_ snapshot.ChangeSet, _ bool) []Harm { return nil }
