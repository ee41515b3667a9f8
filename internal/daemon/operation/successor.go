package operation

import (
	"regexp"

	"clawrun/snapshot"
)

// These are the reasons for discarding an operation whose question another one asks. Stores keep them, so their words stay.
func sameChangeAs(id string) string  { return "the same change is held as " + id }
func sameCommandAs(id string) string { return "the same command is held as " + id }
func replacedBy(id string) string    { return "it was replaced by " + id }
func outdatedBy(id string) string    { return id + " took its place" }

var anID = regexp.MustCompile(`\b[0-9a-f]{12}\b`)

// Successor returns the ID of the operation in whose favour this one was discarded, or "".
func Successor(op snapshot.Operation) string {
	if op.State != snapshot.StateDiscarded || op.Answer != nil {
		return ""
	}
	switch id := anID.FindString(op.Reason); op.Reason {
	case sameChangeAs(id), sameCommandAs(id), replacedBy(id), outdatedBy(id):
		return id
	default:
		return ""
	}
}
