// Package intent reads text: what a command says that it will do, and whether the user's words asked for it.
// It looks at no file. What a command really did is judged by packages loss and protected.
package intent

import (
	"slices"
	"strings"

	"clawrun/internal/format/dburl"
)

// Level says how much could be lost. The empty level means no risk.
type Level string

// These are the levels, lowest first. From Medium on, the enforce mode holds what nobody asked for.
const (
	Low      Level = "low"
	Medium   Level = "medium"
	High     Level = "high"
	Critical Level = "critical"
)

var levels = []Level{"", Low, Medium, High, Critical}

// Rank orders the levels.
func (l Level) Rank() int { return slices.Index(levels, l) }

// Raised returns the next level.
func (l Level) Raised() Level { return levels[min(l.Rank()+1, len(levels)-1)] }

// Asker says who wanted something done.
type Asker string

// These are the possible askers.
const (
	User    Asker = "user"    // The user's own message named it.
	Agent   Asker = "agent"   // The agent removed what it had made itself.
	Nobody  Asker = "nobody"  // The user's words are known, and do not name it.
	Echo    Asker = "echo"    // The command is in a file or a tool's output, and not in the user's words.
	Unknown Asker = "unknown" // No hook has reported what the user said.
)

// Unasked reports whether nobody is known to have wanted the act.
func (a Asker) Unasked() bool { return a != User && a != Agent }

// Act is something risky that a command does.
type Act struct {
	Level  Level
	Reason string // Reason says what the act does, starting with a verb such as "deletes".
	// Final means that no rollback could take it back.
	Final bool
	// Deletes marks a final act that removes its targets. The user must then ask for their removal, not only name them.
	Deletes bool
	// The user has asked for it if they name each of the Targets, or else use one of the Cues, which are regular expressions.
	Targets, Cues []string
	// Wipes means that its purpose is to drop or empty tables.
	Wipes bool
	// Databases are all those that it wipes, if its text names them beyond doubt.
	Databases []dburl.URL
	// Command is the simple command that does it, where that is known.
	Command string
	// hosts are those on which it deletes over HTTP.
	hosts []string
}

// unknownHost stands for a host that a command's text does not give.
const unknownHost = "an address that only the shell knows"

// DeletesOn reports whether the act may be a DELETE request to a host.
func (a Act) DeletesOn(host string) bool {
	return slices.ContainsFunc(a.hosts, func(own string) bool {
		return own == unknownHost || strings.EqualFold(strings.TrimSuffix(own, "."), host)
	})
}
