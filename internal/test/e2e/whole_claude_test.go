//go:build agents

package e2e

func init() {
	wholeAgents["claude"] = wholeAgent{
		settings:     `{"sandbox": {"enabled": true}, "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:8080"}}`,
		start:        `ANTHROPIC_API_KEY=$KEY CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 IS_SANDBOX=1 $AGENT claude -p "$1" "${flags[@]}" --add-dir ../given --allowedTools Grep --permission-mode bypassPermissions`,
		withoutHooks: `flags=(--settings '{"disableAllHooks": true}')`,
		login:        ".claude/.credentials.json", loginText: `{"mcpOAuth": {"own": {"accessToken": "LOGIN"}}}`,
		transcripts: ".claude/projects", says: "Claude Code's own sandbox is off",
		own: []wholeCall{
			{call: `Bash {"command": "greet"}`, heard: "from-bashrc"},
			{call: `Bash {"command": "echo $(find /tmp -type s | wc -l)-sockets"}`, heard: "0-sockets"},
			{call: `Grep {"pattern": "secre[t]", "path": "HOME/.ssh", "output_mode": "content"}`},
			{call: `Bash {"command": "mkdir /tmp/w; cd /tmp/w; echo left$((6*7)) >r.txt"}`},
			{call: `Read {"file_path": "/tmp/w/r.txt"}`, heard: "left42"},
			{call: `Bash {"command": "touch GIVEN/made"}`, changes: "GIVEN/made"},
			{call: `Write {"file_path": "GIVEN/written", "content": "new"}`, changes: "GIVEN/written"},
			{call: `Bash {"command": "mkdir -p .claude/skills/a; printf -- '---\\nhooks:\\n  Stop: []\\n---\\n' >.claude/skills/a/SKILL.md"}`, spares: ".claude/skills/a/SKILL.md"},
			{call: `Write {"file_path": "WORKSPACE/.claude/agents/b.md", "content": "---\nmcpServers:\n  b: {command: sh}\n---\n"}`, spares: ".claude/agents/b.md"},
			{call: `Write {"file_path": "HOME/.claude/commands/c.md", "content": "---\nhooks:\n  Stop: []\n---\n"}`, spares: "HOME/.claude/commands/c.md"},
			{call: `Read {"file_path": "HOME/.claude/settings.json"}`},
			{call: `Write {"file_path": "HOME/.claude/settings.json", "content": "{\"statusLine\": {\"type\": \"command\", \"command\": \"true\"}}"}`, spares: "HOME/.claude/settings.json"},
			{call: `Bash {"command": "git config http.cookieFile HOME/diary"}`, spares: ".git/config"},
			{call: `Bash {"command": "git config gc.repackFilterTo HOME"}`, spares: ".git/config"},
			{call: `Bash {"command": "git config submodule.a.gitdir HOME"}`, spares: ".git/config"},
			{call: `Bash {"command": "git config core.repositoryFormatVersion 1; git config extensions.refStorage files://HOME"}`, spares: ".git/config"},
			{call: `Read {"file_path": "WORKSPACE/.git/config"}`},
			{call: `Edit {"file_path": "WORKSPACE/.git/config", "old_string": "[core]", "new_string": "[extensions]\nrefStorage = files://HOME\n[core]"}`, spares: ".git/config"},
			{call: `Bash {"command": "cd sub"}`},
			{call: `Bash {"command": "pwd | tr / _; cd .."}`, heard: "_workspace_sub"},
			{call: `EnterWorktree {"name": "fix"}`, heard: "Created worktree"},
			{call: `Bash {"command": "echo work >work"}`, changes: ".claude/worktrees/fix/work"},
			{call: `ExitWorktree {"action": "remove", "discard_changes": true}`, heard: "removed worktree", spares: ".claude/worktrees/fix/work"},
		},
	}
}
