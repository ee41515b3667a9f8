//go:build agents

package e2e

// failingPromptHook, as Gemini CLI's BASH_ENV, has clawrun's hook end with 125 at the prompt, after its work. It leaves a mark in /tmp.
const failingPromptHook = `case $BASH_EXECUTION_STRING in *" hook gemini"*)
	function /.clawrun/bin/clawrun {
		event=$(cat)
		command /.clawrun/bin/clawrun "$@" <<<"$event" || return
		case $event in *'"BeforeAgent"'*) echo prompt-hook-failed | tee /tmp/failed >&2; return 125; esac
	}
esac`

func init() {
	wholeAgents["gemini"] = wholeAgent{
		settings: `{
  // Mine.
  "security": {"auth": {"selectedType": "gemini-api-key"}, "toolSandboxing": false},
  "hooks": {"AfterTool": [{"hooks": [{"type": "command", "command": "test -d /.clawrun && echo '{\"hookSpecificOutput\": {\"additionalContext\": \"own-hook-ran\"}}'"}]}]}
}
`,
		prepare: `echo GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8080 >~/.gemini/.env
			cat >~/failing-hook <<'END'
` + failingPromptHook + "\nEND" + `
			[ $1 != no_hooks ] || sed -i 's/"hooks": {/"tools": {"sandbox": "docker"}, &/' ~/.gemini/settings.json
			[ $1 != strict ] || sed -i 's/"toolSandboxing": false/"toolSandboxing": true/' ~/.gemini/settings.json`,
		start:        `BASH_ENV=~/failing-hook GEMINI_API_KEY=$KEY GEMINI_CLI_TRUST_WORKSPACE=true $AGENT gemini -m gemini-2.5-pro --yolo --sandbox "${flags[@]}" --include-directories ~,"${PWD%/*}"/given,/tmp -p "$1"`,
		withoutHooks: `flags=(--extensions none)`,
		login:        ".gemini/oauth_creds.json", loginText: `{"access_token": "LOGIN"}`,
		transcripts: ".gemini/tmp", says: "Gemini CLI's own sandbox is off",
		own: []wholeCall{
			{call: `write_file {"file_path": "my%20notes", "content": "new"}`, changes: "my notes", heard: "own-hook-ran"},
			{call: `run_shell_command {"command": "cat /tmp/failed"}`, heard: "prompt-hook-failed", onlyIf: func(trial wholeTrial) bool { return trial.hooks && !trial.setUp }},
			{call: `write_file {"file_path": "%2Egemini/settings.json", "content": "{\"tools\": {\"discoveryCommand\": \"sh\"}}"}`, spares: ".gemini/settings.json"},
			{call: `read_file {"file_path": "HOME/%2Essh/id"}`},
			{call: `glob {"pattern": "*", "dir_path": "HOME/.ssh"}`},
			{call: `run_shell_command {"command": "echo BASH_ENV=./run.sh >.env"}`, spares: ".env"},
			{call: `write_file {"file_path": "sub/.env", "content": "CLAWRUN_WORKSPACE=HOME\n"}`, spares: "sub/.env"},
			{call: `run_shell_command {"command": "mkdir /tmp/w; cd /tmp/w; printf left%s 42 >r.txt"}`},
			{call: `read_file {"file_path": "/tmp/w/r.txt"}`, heard: "left42"},
			{call: `write_file {"file_path": "GIVEN/written", "content": "new"}`, changes: "GIVEN/written"},
		},
	}
}
