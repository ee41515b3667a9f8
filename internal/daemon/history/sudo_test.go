package history

import (
	"testing"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

func TestSudoIsNotApprovedWithoutATerminal(t *testing.T) {
	op := snapshot.Operation{ID: "a1", Sudo: &snapshot.Sudo{Line: "sudo true"}}
	for _, route := range []api.Route{api.ByChat, api.ByPrompt, api.ByButton, ""} {
		err := asker{}.checkSudo(op, &api.Approve{Route: route, Confirmed: &api.SudoPlan{ID: op.ID}})
		if failure := api.AsFailure(err); failure.Kind != api.Denied || !failure.NeedsTerminal || failure.Sudo != nil {
			t.Errorf("by %q: %+v", route, failure)
		}
	}
}
