package launch

import (
	"strings"
	"testing"
)

func TestGeminisSandboxFlagIsTakenOut(t *testing.T) {
	for _, c := range []struct {
		line, want string
		asked      bool
	}{
		{"gemini -s -p hi", "gemini -p hi", true},
		{"gemini --sandbox true hi", "gemini hi", true},
		{"gemini --sandbox=false", "gemini", false},
		{"gemini -sy", "gemini -y", true},
		{"gemini --list-sessions -- -s", "gemini --list-sessions -- -s", false},
		{"gemini mcp add -s user a b", "gemini mcp add -s user a b", false},
	} {
		if rest, asked := withoutSandboxFlag(strings.Fields(c.line)); strings.Join(rest, " ") != c.want || asked != c.asked {
			t.Errorf("%s became %q, %v", c.line, rest, asked)
		}
	}
}
