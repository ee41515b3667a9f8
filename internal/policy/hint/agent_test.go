package hint

import (
	"strings"
	"testing"
)

func TestResuming(t *testing.T) {
	for _, c := range []struct {
		name, output string
		want         bool
	}{
		{"claude", "Resume this session with:\r\n\x1b[2mclaude --settings /.clawrun/claude/settings.json --resume 58d7\x1b[22m\r\n", true},
		{"codex", "To continue this session, run:\n  \x1b[36mcodex resume 01a2\x1b[39m\n", true},
		{"codex", "codex resume 01a2\n" + strings.Repeat("More was said.\n", 10), false},
		{"codex", "I will resume work on codex later.\n", false},
		{"claude", "", false},
	} {
		if line := (Agent{Name: c.name, Failure: Failure{Errors: c.output}}).Line(); (line != "") != c.want {
			t.Errorf("after %q the hint is %q", c.output, line)
		}
	}
}

func TestStartupFileIsNotOfferedAsState(t *testing.T) {
	home := resolved(t.TempDir())
	for name, offered := range map[string]bool{".bashrc": false, ".zshenv": false, ".profile": false, ".gitconfig": false, ".goose.json": true} {
		agent := Agent{Name: "goose", Failed: true, Unknown: true, Failure: Failure{Errors: "goose: " + home + "/" + name + ": Read-only file system\n"}}
		agent.Home = home
		if line := agent.Line(); strings.Contains(line, "state = ") != offered {
			t.Errorf("for %s the hint is %q", name, line)
		}
	}
}
