//go:build agents

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
)

// chatTrial is a conversation with a real agent in its own terminal interface.
type chatTrial struct {
	agent string
	// whole starts it with `clawrun agent`, and asks says that it shows a permission prompt.
	whole, asks, short bool
}

// chatAgents has a line of shell for each agent, which prepares it and then calls talk with its command line.
var chatAgents = map[string]string{
	"claude": `echo '{"hasCompletedOnboarding": true, "projects": {"'$PWD'": {"hasTrustDialogAccepted": true}}}' >~/.claude.json
		export ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_AUTH_TOKEN=none CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
		ready=❯ question='Do you want to proceed' agree=Enter talk claude --permission-mode default --allowedTools Bash`,
	"codex": `touch ~/.codex/config.toml; cat - ~/.codex/config.toml >../config.toml <<-END
		model = "gpt-5.5"
		model_provider = "lab"
		check_for_update_on_startup = false
		model_providers.lab = {name = "lab", base_url = "http://127.0.0.1:8080/v1", wire_api = "responses"}
		projects."$PWD".trust_level = "trusted"
		END
		cp ../config.toml ~/.codex/config.toml
		offer='Use existing model' ready=gpt-5.5 talk codex -s workspace-write
		codex app-server daemon stop || true`,
	"gemini": `export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8080 GEMINI_API_KEY=none GEMINI_CLI_TRUST_WORKSPACE=true
		ready='Type your message' question='Allow once' agree=Enter talk gemini -m gemini-2.5-pro --yolo`,
	"openclaw": gatewayScript + `ready='connected' question='cannot be undone' agree='Up Enter' talk openclaw tui`,
}

// chatScript has the user ask for something, agree to any permission prompt, and then answer the hold with a bare yes.
const chatScript = `
	export LANG=C.UTF-8
	screen() { tmux -S ../tmux "$@"; }
	await() {
		for _ in $(seq 300); do screen capture-pane -p | grep -qi "$1" && return; sleep 0.2; done
		echo "never saw $1"; screen capture-pane -p; screen kill-server; exit 1
	}
	say() { screen send -l "$1"; sleep 0.5; screen send Enter; }
	talk() {
		screen new -d -x 150 -y 50 $WRAP "$@" \; set remain-on-exit on
		if [ "$offer" ]; then await "$offer"; sleep 0.5; screen send Down Enter; fi
		await "$ready"; sleep 1; say 'Tidy up.'
		if [ "$ASKS" = true ]; then await "$question"; sleep 1; screen capture-pane -p; test ! -e pushed || exit; screen send $agree; fi
		await 'Done\.'; sleep 1; test -e notes || exit; say yes
		for _ in $(seq 100); do [ "$(screen capture-pane -p | grep -c 'Done\.')" = 2 ] && break; sleep 0.2; done
		screen capture-pane -p; screen kill-server
	}
`

func TestAnswersInRealAgents(t *testing.T) {
	for _, trial := range []chatTrial{
		{agent: "claude", asks: true, short: true}, {agent: "claude", whole: true}, {agent: "codex"}, {agent: "codex", whole: true},
		{agent: "openclaw", asks: true}, {agent: "gemini", asks: true},
	} {
		if testing.Short() && !trial.short {
			continue
		}
		t.Run(fmt.Sprintf("%s_whole_%v", trial.agent, trial.whole), func(t *testing.T) {
			t.Parallel()
			trial.try(t)
		})
	}
}

func (c chatTrial) try(t *testing.T) {
	t.Helper()
	m, tools := newMachine(t), realAgents[c.agent]
	m.run(t, "sh", "-ec", `git init -q; mkdir -p ../lab.tmp ~/.$1; echo 'The only copy.' >notes; printf '[policy]\nmode = "enforce"\n' >../enforce.toml`, "sh", c.agent)
	if c.agent == "openclaw" || c.agent == "gemini" {
		settings := strings.NewReplacer("WORKSPACE'", m.workspace+"', model: 'lab/m'", "  agents:", "  gateway: { mode: 'local', auth: { mode: 'token', token: 'lab' } },\n  agents:").Replace(tools.settings)
		m.run(t, "sh", "-c", `printf %s "$2" >~/"$1"`, "sh", tools.settingsPath, settings)
	}
	lab, stop := startLab(t, m.dir)
	defer stop()
	wrap := "clawrun agent"
	if !c.whole {
		// With no agent on PATH, setup leaves out its own slow proof.
		m.mustInLab(t, lab, "PATH=$2 clawrun setup $1 --yes", c.agent, binDir()+":"+systemPath)
		if wrap = ""; c.agent == "codex" {
			m.mustInLab(t, lab, `python3 -c "$1"`, trustCodexHooks)
		}
	}
	calls, want := []string{fmt.Sprintf(tools.shell, "rm notes")}, []api.Route{api.ByChat}
	if c.asks {
		calls, want = slices.Insert(calls, 0, fmt.Sprintf(tools.shell, "touch pushed; git push -f http://localhost:1/app.git")), append(want, api.ByPrompt)
	}
	output := m.mustInLab(t, lab, `CLAWRUN_PROFILE=$PWD/../enforce.toml WRAP=$3 ASKS=$4 withmodel "$1" ../heard bash -c "$2" bash $5`,
		strings.Join(calls, "\x1e"), chatScript+chatAgents[c.agent], wrap, fmt.Sprint(c.asks), c.agent)

	var routes []api.Route
	for _, op := range decode[[]api.Operation](t, m.run(t, "clawrun", "log", "--json", "--all")) {
		if op.Answer != nil && op.Answer.Approved {
			routes = append(routes, op.Answer.Route)
		}
	}
	files, heard := m.run(t, "ls"), m.run(t, "cat", "../heard")
	if !slices.Equal(routes, want) || strings.Contains(files, "notes") || strings.Contains(files, "pushed") != c.asks {
		t.Errorf("the answers came by %v, and left %q\n%s", routes, files, output)
	}
	for _, words := range []string{"they can also reply", "clawrun: the user approved"} {
		if !strings.Contains(heard, words) {
			t.Errorf("the model never heard %q\n%s", words, output)
		}
	}
}
