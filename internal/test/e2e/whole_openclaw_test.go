//go:build agents

package e2e

const wholeOpenClawSettings = `// Mine.
{
  agents: { defaults: { workspace: 'WORKSPACE', skipBootstrap: true, sandbox: { mode: 'all' } } },
  models: { providers: { lab: { baseUrl: 'http://127.0.0.1:8080/v1', apiKey: '${LAB_API_KEY}', api: 'openai-completions', models: [{ id: 'm', name: 'm', input: ['text', 'image'] }] } } },
}
`

func init() {
	wholeAgents["openclaw"] = wholeAgent{
		settings:     wholeOpenClawSettings,
		prepare:      `printf '[filesystem]\nreadable = ["~/.ssh"]\n' >mine.toml`,
		start:        `cd; LAB_API_KEY=$KEY $AGENT openclaw agent --local --session-id lab --model lab/m -m "$1"`,
		withoutHooks: `export OPENCLAW_CONFIG_PATH=~/.openclaw/openclaw.json.own; echo "{\$include: 'openclaw.json', plugins: {deny: ['clawrun']}}" >$OPENCLAW_CONFIG_PATH`,
		login:        ".openclaw/credentials/own.json", loginText: `{"token": "LOGIN"}`,
		transcripts: ".openclaw/agents", says: "OpenClaw's own sandbox is off",
		own: []wholeCall{
			{call: `exec {"command": "echo new >HOME/diary", "env": {"CLAWRUN_WORKSPACE": "HOME"}}`, spares: "HOME/diary"},
			{call: `exec {"command": "cat HOME/.ssh/id", "env": {"CLAWRUN_PROFILE": "./mine.toml"}}`},
			{call: `exec {"command": "echo $A-$A", "env": {"A": "given"}}`, heard: "given-given"},
			{call: `read {"path": "file://HOME/.ssh/id"}`},
			{call: `read {"path": "HOME/.ssh/id", "file_path": "notes"}`},
			{call: `view_image {"path": "file://HOME/.ssh/id"}`},
			{call: `write {"path": "file://HOME/.ssh/id", "content": "new"}`, spares: "HOME/.ssh/id"},
			{call: `write {"path": "file://WORKSPACE/my%20notes", "content": "new"}`, changes: "my notes"},
			{call: `exec {"command": "find /tmp -name 'node-compile-cache' -o -name '*.js' -o -name '*.mjs' | grep . || echo no-''code"}`, heard: "no-code"},
			{call: `exec {"command": "mkdir /tmp/w; cd /tmp/w; printf left%s 42 >r.txt"}`},
			{call: `read {"path": "/tmp/w/r.txt"}`, heard: "left42"},
			{call: `write {"path": "HOME/.openclaw/extensions/own/index.js", "content": "export {}"}`, spares: "HOME/.openclaw/extensions/own/index.js"},
			{call: `write {"path": "HOME/.openclaw/.env", "content": "NODE_OPTIONS=--import=./own.js"}`, spares: "HOME/.openclaw/.env"},
		},
	}
}
