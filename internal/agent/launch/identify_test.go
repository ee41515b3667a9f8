package launch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAnAgentIsRecognisedByItsFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", filepath.Join(dir, "bin"))
	err := errors.Join(os.Mkdir("bin", 0o755), os.Mkdir("claude", 0o755), os.WriteFile("claude/2.1", nil, 0o755), os.WriteFile("claude/tool", nil, 0o755), os.WriteFile("manager", nil, 0o755),
		os.Symlink("../claude/2.1", "bin/claude"), os.Symlink("claude", "bin/cc"), os.Symlink("../manager", "bin/codex"), os.Symlink("../manager", "bin/node"))
	if err != nil {
		t.Fatal(err)
	}
	for program, want := range map[string]string{"claude": "claude", "./bin/claude": "claude", "cc": "claude", "claude/2.1": "claude", "claude/tool": "tool", "node": "node", "absent": "absent"} {
		if got := recognise(program, []string{"claude", "codex"}); got != want {
			t.Errorf("%s is taken for %s, want %s", program, got, want)
		}
	}
}
