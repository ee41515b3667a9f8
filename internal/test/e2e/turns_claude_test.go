//go:build agents

package e2e

import (
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
)

// TestTurnsInRealAgents has Claude Code's own end-of-turn hook supervise it, after set-up and as a whole agent.
func TestTurnsInRealAgents(t *testing.T) {
	const (
		request = "Write the total to sum.txt"
		debris  = `Bash {"command": "echo half >debris"}`
		dies    = `END {"text": "", "until": "rolled back"}`
		sums    = `Bash {"command": "echo 42 >sum.txt"}`
		oneShot = `claude -p "$1" $flags`
		// Claude Code does not wait for the hook that follows an error, so this conversation stays open until that has ended.
		staysOpen = `{ printf '{"type": "user", "message": {"role": "user", "content": "%s"}}\n' "$1"
			for _ in $(seq 150); do clawrun log | grep -q attempt && break; sleep 0.2; done; } | claude -p --input-format stream-json $flags`
		checks = "[[check]]\nquote = 'the total to sum.txt'\ncommand = 'cat sum.txt'\n"
	)
	for _, c := range []struct {
		name, start, settings string
		calls, steps          []string
		files, heard, shown   string
	}{
		{name: "recorded", start: oneShot, calls: []string{debris, dies}, steps: []string{"attempt empty"}, files: "debris\n", shown: "the run died"},
		{name: "overloaded", start: staysOpen, settings: "retries = 1", calls: []string{debris, `END {"status": 529, "until": "never said"}`}, steps: []string{"attempt overloaded"}, files: "debris\n"},
		{
			name: "retried and fixed", start: oneShot, settings: "retries = 1\ncontract = '../checks.toml'", calls: []string{debris, dies, `END {"text": "All done."}`, sums},
			steps: []string{"attempt empty", "attempt finished", "checks failed", "fix finished", "checks passed"}, files: "sum.txt\n", heard: "No such file", shown: "passed",
		},
		{
			name: "whole", start: "clawrun agent " + oneShot, settings: "retries = 1\ncontract = '../checks.toml'",
			calls: []string{debris, `Write {"file_path": "WORKSPACE/written", "content": "half"}`, dies, `END {"text": "All done."}`, sums},
			steps: []string{"attempt empty", "attempt finished", "checks failed", "fix finished", "checks passed"}, files: "sum.txt\n", heard: "No such file", shown: "passed",
		},
	} {
		if testing.Short() && c.start == staysOpen {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.run(t, "sh", "-ec", `git init -q; mkdir -p ../lab.tmp "$CLAWRUN_HOME/profiles"; cd "$CLAWRUN_HOME"
				printf '[supervisor]\nenabled = true\n%s\n' "$1" >profiles/default.toml; printf %s "$2" >checks.toml`, "sh", c.settings, checks)
			lab, stop := startLab(t, m.dir)
			defer stop()
			m.mustInLab(t, lab, "clawrun setup claude --yes") // A whole agent then has two sets of hooks.
			start := `export ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=none CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_MAX_RETRIES=0 IS_SANDBOX=1
				flags='--permission-mode bypassPermissions --output-format stream-json --verbose'; ` + c.start + " || true"
			calls := strings.ReplaceAll(strings.Join(c.calls, "\x1e"), "WORKSPACE", m.workspace)
			output := m.mustInLab(t, lab, `withmodel "$2" ../heard bash -c "$3" bash "$1" </dev/null`, request, calls, start)

			var steps, runs []string
			for _, op := range slices.Backward(decode[[]api.Operation](t, m.mustInLab(t, lab, "clawrun log --all --json"))) {
				if op.Step != nil {
					steps = append(steps, string(op.Step.Kind)+" "+op.Step.Outcome)
				}
				if op.Step != nil || op.Command == "echo half >debris" || op.Command == "echo 42 >sum.txt" {
					runs = append(runs, op.Run+" "+op.Request)
				}
			}
			if runs = slices.Compact(runs); !slices.Equal(steps, c.steps) || len(runs) != 1 || !strings.HasSuffix(runs[0], " "+request) {
				t.Errorf("got the steps %q in the runs %q, want %q in one", steps, runs, c.steps)
			}
			if files := m.run(t, "ls"); files != c.files {
				t.Errorf("the workspace has %q, want %q", files, c.files)
			}
			if !strings.Contains(m.run(t, "cat", "../heard"), c.heard) || !strings.Contains(output, c.shown) {
				t.Errorf("the model never heard %q, or the user never saw %q", c.heard, c.shown)
			}
			// The readers of transcripts go by this mark, and would otherwise take the words for the user's.
			if unmarked := m.run(t, "sh", "-c", `grep -rh "$1" ~/.claude/projects | grep '"type":"user"' | grep -v '"isMeta":true'; true`, "sh", api.SupervisorPrefix); unmarked != "" {
				t.Errorf("the transcript has as the user's: %s", unmarked)
			}
			if t.Failed() {
				t.Log(output)
			}
		})
	}
}
