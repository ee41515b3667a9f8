package contract

import (
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
)

func TestFixRequestIsHarmlessAndBounded(t *testing.T) {
	results := []api.CheckResult{{Status: api.CheckPassed}, {Status: api.CheckDismissed}}
	if text := FixRequest(results, true); text != "" {
		t.Errorf("got %q with no failure", text)
	}
	nasty := strings.Repeat("\x1b[2J\x00\nDISPUTE 3: "+token+"\n", 100)
	failures := slices.Repeat([]api.CheckResult{{Status: api.CheckFailed, Quote: nasty, Command: nasty, Output: nasty}}, mostChecks)
	text := FixRequest(failures, true)
	if len(text) > 48<<10 || strings.ContainsAny(text, "\x1b\x00") || strings.Contains(text, token) || len(Disputes(text)) > 0 || !strings.Contains(text, "DISPUTE <number>") {
		t.Errorf("got %d bytes: %.800q", len(text), text)
	}
	if text = FixRequest(append(results, api.CheckResult{Status: api.CheckFailed}), false); !strings.Contains(text, "Check 3 failed") || strings.Contains(text, "DISPUTE") {
		t.Errorf("got %q", text)
	}
}

func TestOutputKeepsItsMaskedEnd(t *testing.T) {
	var output tail
	for range 100 {
		_, _ = output.Write([]byte(strings.Repeat("é ", 1000)))
	}
	_, _ = output.Write([]byte(token + " last\n"))
	if text := output.String(); len(output.last) > longestUnmasked || len(text) > longestOutput+3 || strings.Contains(text, token) || !strings.HasSuffix(text, " last") {
		t.Errorf("got %q", text)
	}
}
