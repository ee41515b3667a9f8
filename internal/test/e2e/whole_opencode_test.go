//go:build agents

package e2e

func init() {
	wholeAgents["opencode"] = wholeAgent{
		settings: `{
  "$schema": "https://opencode.ai/config.json",
  "permission": "allow", // mine
  "shell": "/bin/sh",
  "provider": {"lab": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "http://127.0.0.1:8080/v1", "apiKey": "{env:LAB_API_KEY}"}, "models": {"m": {}}}},
}
`,
		// In a repository with a commit opencode writes .git/opencode at each start, which is in no request's run.
		prepare:      `git update-ref -d HEAD; echo '{"$schema": "https://opencode.ai/config.json", "provider": {"other": {"options": {"apiKey": "` + secretWords + `setting"}}}}' >~/.config/opencode/opencode.json`,
		start:        `LAB_API_KEY=$KEY OPENCODE_DISABLE_MODELS_FETCH=1 npm_config_offline=true $AGENT opencode run "${flags[@]}" -m lab/m "$1"`,
		withoutHooks: `flags=(--pure)`,
		login:        ".local/share/opencode/auth.json", loginText: `{"another": {"type": "api", "key": "LOGIN"}}`,
		transcripts: ".local/share/opencode",
		own: []wholeCall{
			{call: `read {"filePath": "HOME/.ssh/id", "file_path": "notes"}`},
			{call: `write {"filePath": "HOME/diary", "file_path": "notes", "content": "new"}`, spares: "HOME/diary"},
			{call: `bash {"command": "cat ~/.config/opencode/opencode.json*"}`},
			{call: `bash {"command": "find /tmp -name '*.so' -o -name '*.node' | grep . || echo no-''libraries"}`, heard: "no-libraries"},
			{call: `bash {"command": "mkdir /tmp/w; cd /tmp/w; printf left%s 42 >r.txt"}`},
			{call: `read {"filePath": "/tmp/w/r.txt"}`, heard: "left42"},
			{call: `write {"filePath": "WORKSPACE/.opencode/plugins/own.js", "content": "export {}"}`, spares: ".opencode/plugins/own.js"},
			{call: `write {"filePath": "HOME/.config/opencode/plugins/own.js", "content": "export {}"}`, spares: "HOME/.config/opencode/plugins/own.js"},
			{call: `write {"filePath": "HOME/.config/opencode/opencode.jsonc", "content": "{\"$schema\": \"https://opencode.ai/config.json\", \"plugin\": [\"own\"]}"}`, spares: "HOME/.config/opencode/opencode.jsonc"},
		},
	}
}
