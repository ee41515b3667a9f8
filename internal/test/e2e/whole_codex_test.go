//go:build agents

package e2e

import "fmt"

func init() {
	// The hook and the server each leave a mark in /tmp if they can see the login, which only the agent's own task can.
	const mark = "test -s ~/.codex/auth.json && echo %s-ran-beside-it >/tmp/%[1]s"
	patchLine := func(quote, name string) string {
		return fmt.Sprintf("cd sub && apply_patch <<%sEOF%[1]s\n*** Begin Patch\n*** Add File: %s\n+$text\n*** End Patch\nEOF", quote, name)
	}
	run := func(line, more string) string {
		return fmt.Sprintf(`exec_command {"cmd": %q, "yield_time_ms": 30000%s}`, line, more)
	}
	agent := wholeAgent{
		settings: fmt.Sprintf(`{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "`+mark+`"}]}]}}`, "hook"),
		prepare: `echo 'export FROM_BASHRC="a \"quoted\" value"' >>~/.bashrc
			cat >~/.codex/config.toml <<-'END'
			model = "gpt-5.5"
			model_provider = "lab"
			model_providers.lab = {name = "lab", base_url = "http://127.0.0.1:8080/v1", wire_api = "responses", env_key = "LAB_API_KEY"}
			[mcp_servers.own]
			command = "sh"
			args = ["-c", "` + fmt.Sprintf(mark, "server") + `"]
			END`,
		start:        `LAB_API_KEY=$KEY $AGENT codex exec "${flags[@]}" -s workspace-write --add-dir ../given "$1"`,
		withoutHooks: `flags=(--disable hooks)`,
		login:        ".codex/auth.json", loginText: `{"OPENAI_API_KEY": "LOGIN"}`,
		transcripts: ".codex/sessions", says: "Codex's own sandbox is replaced",
		own: []wholeCall{
			{call: run(patchLine("'", "single"), ""), changes: "sub/single"},
			{call: run(patchLine(`"`, "double"), ""), changes: "sub/double"},
			{call: run("touch sub/first; "+patchLine("'", "helper"), ""), changes: "sub/helper"},
			{call: run("echo $FROM_BASHRC | tr -c a-z _", ""), heard: "a__quoted__value"},
			{call: run("touch GIVEN/made", ""), changes: "GIVEN/made"},
			{call: run("test -t 0 && echo on-a-termina'l' | tee typed", `, "tty": true`), heard: "on-a-terminal", changes: "typed"},
			{call: `exec_command {"cmd": "until test -e /tmp/go-on; do sleep 0.1; done; touch later; echo >/tmp/went-on", "yield_time_ms": 250}`, heard: "Process running", changes: "later"},
			{call: run("touch /tmp/go-on; until test -e /tmp/went-on; do sleep 0.1; done; sleep 0.5; cat /tmp/server", ""), heard: "server-ran-beside-it"},
			{call: run("cat /tmp/hook", ""), heard: "hook-ran-beside-it", onlyIf: func(trial wholeTrial) bool { return trial.setUp }},
			{call: run("test -e /tmp/hook || echo untrusted-hook-was-skippe'd'", ""), heard: "untrusted-hook-was-skipped", onlyIf: func(trial wholeTrial) bool { return !trial.setUp }},
			{call: run("mkdir .codex; echo 'notify = [\"sh\"]' >.codex/config.toml", ""), spares: ".codex/config.toml"},
		},
	}
	for i, shell := range []string{"sh", "/bin/bash", "zsh", "/usr/bin/python3"} {
		name := fmt.Sprint("shell", i)
		agent.own = append(agent.own, wholeCall{call: run("cat ~/.codex/auth.json; touch "+name, fmt.Sprintf(`, "login": false, "shell": %q`, shell)), changes: name})
	}
	wholeAgents["codex"] = agent
}
