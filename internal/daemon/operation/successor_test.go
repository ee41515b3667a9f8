package operation

import (
	"testing"

	"clawrun/snapshot"
)

// The reasons are written out, since stores keep them.
func TestSuccessorIsReadFromTheStoredReason(t *testing.T) {
	const id = "0123456789ab"
	for reason, want := range map[string]string{
		"the same change is held as " + id:  id,
		"the same command is held as " + id: id,
		"it was replaced by " + id:          id,
		id + " took its place":              id,
		"it was rejected":                   "",
		"a later command undid it":          "",
		"cannot save the file " + id:        "",
	} {
		if got := Successor(snapshot.Operation{State: snapshot.StateDiscarded, Reason: reason}); got != want {
			t.Errorf("%q leads to %q, not %q", reason, got, want)
		}
	}
}
