//go:build agents

package e2e

import (
	"strings"
	"testing"

	"clawrun/internal/api"
)

// openClawTurns is one request to OpenClaw under a [supervisor] table.
type openClawTurns struct {
	supervisor, start string
	calls             []string
	// files is what ls prints afterwards. The user is told said, the model hears heard, and history has logged.
	files, said, heard, logged string
}

const (
	openClawAlone = `openclaw agent --local --session-id lab -m 'Make the report.' </dev/null; true`
	// The later turn is detached, so the script waits for what it makes.
	openClawGateway = gatewayScript + `openclaw agent --session-id lab -m 'Make the report.' </dev/null
		for _ in $(seq 240); do [ -e report ] && break; sleep 0.5; done; sleep 5`
	reportContract = "[[check]]\nquote = \"Make the report\"\ncommand = \"test -e report\"\n"
)

func TestSupervisedOpenClaw(t *testing.T) {
	if testing.Short() {
		t.Skip("OpenClaw takes minutes to install and to start")
	}
	const (
		half, report = `exec {"command": "touch half"}`, `exec {"command": "touch report"}`
		dies         = `END {"text": "", "until": "clawrun supervisor: "}`
		checked      = `contract = "contract.toml"`
	)
	for name, trial := range map[string]openClawTurns{
		"recorded": {start: openClawAlone, calls: []string{half, dies}, files: "half\n", said: "clawrun: the run died", logged: "fallback"},
		"retried":  {supervisor: "retries = 1", start: openClawAlone, calls: []string{half, dies, report}, files: "report\n", heard: "the user did not", logged: "attempt 2"},
		"revised":  {supervisor: checked, start: openClawAlone, calls: []string{`END {"text": "Done."}`, report}, files: "report\n", heard: "test -e report", logged: "1 passed"},
		"fixed":    {supervisor: checked, start: openClawGateway, calls: []string{half, `END {"text": "Done."}`, report}, files: "half\nreport\n", heard: "the user did not", logged: "1 passed"},
		"overloaded": {
			supervisor: "retries = 1", start: openClawGateway, calls: []string{half, `END {"status": 529, "until": "clawrun supervisor: "}`, report},
			files: "report\n", said: "rolled back for retry 1 of 1", logged: "overloaded",
		},
		"wrapped": {
			supervisor: "retries = 1", start: strings.Replace(openClawGateway, "$1 gateway", "clawrun agent $1 gateway", 1),
			calls: []string{half, dies, report}, files: "report\n", heard: "the user did not", logged: "attempt 2",
		},
	} {
		t.Run(name, trial.try)
	}
}

func (o openClawTurns) try(t *testing.T) {
	t.Helper()
	m := newMachine(t)
	// A heartbeat would take calls from the model's script.
	settings := strings.NewReplacer("WORKSPACE'", m.workspace+"', model: 'lab/m', heartbeat: { every: '0m' }",
		"  agents:", "  gateway: { mode: 'local', auth: { mode: 'token', token: 'lab' } },\n  agents:").Replace(realAgents["openclaw"].settings)
	m.run(t, "sh", "-ec", `git init -q; mkdir ../lab.tmp ~/.openclaw; printf %s "$1" >~/.openclaw/openclaw.json
		printf '[supervisor]\nenabled = true\n%s\n' "$2" >../supervised.toml; printf %s "$3" >../contract.toml`, "sh", settings, o.supervisor, reportContract)
	lab, stop := startLab(t, m.dir)
	defer stop()
	profile := "export CLAWRUN_PROFILE=" + m.dir + "/supervised.toml; "
	// With no agent on PATH, setup leaves out its own slow proof.
	m.mustInLab(t, lab, profile+"PATH=$1 clawrun setup openclaw --yes; rm AGENTS.md", binDir()+":"+systemPath)
	output := m.mustInLab(t, lab, profile+`withmodel "$1" ../heard bash -c "$2" bash openclaw`, strings.Join(o.calls, "\x1e"), o.start)

	if files := m.run(t, "ls"); files != o.files {
		t.Errorf("the workspace has %q", files)
	}
	if !strings.Contains(output, o.said) || !strings.Contains(m.run(t, "cat", "../heard"), o.heard) {
		t.Errorf("the user was not told %q, or the model did not hear %q", o.said, o.heard)
	}
	logged := m.run(t, "clawrun", "log", "--all")
	if !strings.Contains(logged, o.logged) {
		t.Errorf("history lacks %q", o.logged)
	}
	runs := map[string]bool{}
	for _, op := range decode[[]api.Operation](t, m.run(t, "clawrun", "log", "--json")) {
		if op.Kind != "command" {
			continue
		}
		if runs[op.Run] = true; !strings.HasSuffix(op.Request, "Make the report.") {
			t.Errorf("%s has the request %q", op.Command, op.Request)
		}
	}
	if len(runs) != 1 {
		t.Errorf("the commands are in the runs %v", runs)
	}
	if t.Failed() {
		t.Logf("%s\n%s", logged, output)
	}
}
