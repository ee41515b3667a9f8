package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"clawrun/internal/api"
	"clawrun/internal/daemon/operation"
	"clawrun/snapshot"
)

func TestStepsAreMaskedAndBounded(t *testing.T) {
	token := "ghp_" + strings.Repeat("aB3dE9", 6)
	for padding := range 60 {
		text := strings.Repeat("x", 1000+padding) + " " + token + " \xff" + strings.Repeat("é", 990+padding)
		check := api.CheckResult{Quote: text, Command: text, Output: text + "end", Review: text, Status: api.CheckFailed}
		stored := storedStep(api.Step{Detail: text, Checks: []api.CheckResult{check}})
		all := fmt.Sprint(*stored)
		if strings.Contains(all, "aB3dE9") || !utf8.ValidString(all) || len(all) > 8<<10 || !strings.HasSuffix(stored.Checks[0].Output, "end") {
			t.Fatalf("with a padding of %d, the step is %q", padding, all)
		}
	}
	many := storedStep(api.Step{Checks: slices.Repeat([]api.CheckResult{{Status: api.CheckFailed}}, 150)})
	if len(many.Checks) != mostChecks || !strings.Contains(many.Detail, "150 failed") {
		t.Errorf("%d checks are kept, with the detail %q", len(many.Checks), many.Detail)
	}
}

func TestCommandsNeitherSeeNorNoteSteps(t *testing.T) {
	a := asker{inside: &operation.Confinement{Request: &api.Run{Workspace: "/w"}}}
	if a.sees(snapshot.Operation{Kind: snapshot.KindStep, Workspace: "/w"}) {
		t.Error("a command sees a step")
	}
	if _, err := a.answer(t.Context(), api.Request{NoteStep: &api.NoteStep{Run: "r", Step: api.Step{Kind: api.StepAttempt}}}); err == nil {
		t.Error("a command noted a step")
	}
}
