package launch

import (
	"strings"
	"testing"
)

func TestAnAgentsArgumentsFollowItsLauncher(t *testing.T) {
	for line, want := range map[string]int{
		"claude -p hello": 1, "npx -y package -p hello": 3, "npx -p package claude mcp": 4, "/usr/bin/node cli.js": 2, "npx": 1,
	} {
		if got := ownArguments(strings.Fields(line)); got != want {
			t.Errorf("in %q they begin at %d, want %d", line, got, want)
		}
	}
}
