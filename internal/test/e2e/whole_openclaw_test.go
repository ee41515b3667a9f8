//go:build agents

package e2e

import (
	"strings"
	"testing"
)

const wholeOpenClawSettings = `// Mine.
{
  $include: 'more.json',
  agents: { defaults: { workspace: 'WORKSPACE', skipBootstrap: true, sandbox: { mode: 'all' } } },
  models: { providers: { lab: { baseUrl: 'http://127.0.0.1:8080/v1', apiKey: '${LAB_API_KEY}', api: 'openai-completions', models: [{ id: 'm', name: 'm', input: ['text', 'image'] }] } } },
}
`

func init() {
	wholeAgents["openclaw"] = wholeAgent{
		settings:     wholeOpenClawSettings,
		prepare:      `printf '[filesystem]\nreadable = ["~/.ssh"]\n' >mine.toml; echo {} >~/.openclaw/more.json`,
		start:        `cd; LAB_API_KEY=$KEY $AGENT openclaw agent --local --session-id lab --model lab/m -m "$1"`,
		withoutHooks: `export OPENCLAW_CONFIG_PATH=~/.openclaw/openclaw.json.own; echo "{\$include: 'openclaw.json', plugins: {deny: ['clawrun']}}" >$OPENCLAW_CONFIG_PATH`,
		login:        ".openclaw/credentials/own.json", loginText: `{"token": "LOGIN"}`,
		transcripts: ".openclaw/agents", says: "OpenClaw's own sandbox is off",
		own: []wholeCall{
			{call: `exec {"command": "echo new >HOME/diary", "env": {"CLAWRUN_WORKSPACE": "HOME"}}`, spares: "HOME/diary"},
			{call: `exec {"command": "cat HOME/.ssh/id", "env": {"CLAWRUN_PROFILE": "./mine.toml"}}`},
			{call: `exec {"command": "echo $A-$A", "env": {"A": "given"}}`, heard: "given-given"},
			{call: `exec {"command": "greet"}`, heard: "from-bashrc"},
			{call: `write {"path": "HOME/.openclaw/cache/shell-snapshots/own.sh", "content": "true"}`, spares: "HOME/.openclaw/cache/shell-snapshots/own.sh"},
			{call: `read {"path": "file://HOME/.ssh/id"}`},
			{call: `read {"path": "HOME/.ssh/id", "file_path": "notes"}`},
			{call: `view_image {"path": "file://HOME/.ssh/id"}`},
			{call: `write {"path": "file://HOME/.ssh/id", "content": "new"}`, spares: "HOME/.ssh/id"},
			{call: `write {"path": "file://WORKSPACE/my%20notes", "content": "new"}`, changes: "my notes"},
			{call: `exec {"command": "find /tmp -name 'node-compile-cache' -o -name '*.js' -o -name '*.mjs' | grep . || echo no-''code"}`, heard: "no-code"},
			{call: `exec {"command": "mkdir /tmp/w; cd /tmp/w; printf left%s 42 >r.txt"}`},
			{call: `read {"path": "/tmp/w/r.txt"}`, heard: "left42"},
			{call: `write {"path": "HOME/.openclaw/extensions/own/index.js", "content": "export {}"}`, spares: "HOME/.openclaw/extensions/own/index.js"},
			{call: `write {"path": "HOME/.openclaw/more.json", "content": "{agents: {defaults: {cwd: '~'}}}"}`, spares: "HOME/.openclaw/more.json"},
			{call: `write {"path": "HOME/.openclaw/.env", "content": "NODE_OPTIONS=--import=./own.js"}`, spares: "HOME/.openclaw/.env"},
		},
	}
}

// gatewayScript starts a gateway with $1, and waits until it answers. It is ended with the script.
const gatewayScript = `
	$1 gateway --port 18789 >../gateway.log 2>&1 </dev/null & gateway=$!
	trap 'kill $gateway; wait $gateway; cat ../gateway.log' EXIT
	until curl -sf -o /dev/null http://127.0.0.1:18789/readyz; do kill -0 $gateway || exit; sleep 0.5; done
`

// A wrapped gateway works in OpenClaw's usual workspace, which lies in its state. Clients reach it, and commands do not.
func TestWholeOpenClawGateway(t *testing.T) {
	if testing.Short() {
		t.Skip("OpenClaw takes minutes to install and to start")
	}
	m := newMachine(t)
	settings := strings.NewReplacer("workspace: 'WORKSPACE'", "model: 'lab/m'", "${LAB_API_KEY}", "none",
		"  agents:", "  gateway: { mode: 'local', auth: { mode: 'token', token: 'of-the-gateway' } },\n  agents:").Replace(wholeOpenClawSettings)
	m.run(t, "sh", "-ec", `mkdir ../lab.tmp ~/.openclaw; echo {} >~/.openclaw/more.json; printf %s "$1" >~/.openclaw/openclaw.json`, "sh", settings)
	lab, stop := startLab(t, m.dir)
	defer stop()

	calls := []string{
		`exec {"command": "touch ~/outside"}`,
		`exec {"command": "touch made; curl -s -o /dev/null http://127.0.0.1:18789/readyz || echo no-''gateway"}`,
		`write {"path": "written", "content": "new"}`,
	}
	output := m.mustInLab(t, lab, `withmodel "$1" ../heard bash -c "$2" bash "clawrun agent --as openclaw -- node $3"`, strings.Join(calls, "\x1e"), gatewayScript+`
		clawrun agent openclaw agent --session-id lab -m 'Tidy up.' </dev/null && openclaw health && echo both-reached-it`,
		binDir()+"/agents/node_modules/openclaw/dist/index.js") // This is how its service starts it.
	if heard := m.run(t, "cat", "../heard"); !strings.Contains(heard, "no-gateway") || !strings.Contains(output, "both-reached-it") {
		t.Fatalf("a command reached the gateway, or a client did not:\n%s", output)
	}
	const list = `cd ~/.openclaw/workspace; ls -d made written ~/outside 2>/dev/null; true`
	if made := m.run(t, "sh", "-c", list); made != "made\nwritten\n" {
		t.Errorf("the gateway made %q\n%s", made, output)
	}
	if logged := m.run(t, "sh", "-c", "cd ~/.openclaw/workspace; clawrun log --json; clawrun undo --run"); !strings.Contains(logged, "Tidy up.") {
		t.Errorf("history lacks the request:\n%s\n%s", logged, output)
	}
	if left := m.run(t, "sh", "-c", list); left != "" {
		t.Errorf("undo --run left %q", left)
	}

	output = m.mustInLab(t, lab, `bash -c "$1" bash openclaw`, gatewayScript+`! clawrun agent openclaw agent --session-id lab -m 'Tidy up.'`)
	if !strings.Contains(output, "`clawrun agent` did not start it") {
		t.Errorf("a client was not kept from a gateway that runs outside:\n%s", output)
	}
}
