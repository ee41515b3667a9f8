package shell

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestCommandsGetACopyOfOpenClawsSnapshot(t *testing.T) {
	dir, tmp := t.TempDir()+openClawSnapshots, t.TempDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir+"/1.sh", []byte("greet() { echo hello; }"), 0o600); err != nil {
		t.Fatal(err)
	}
	if plain := "cat '" + dir + "/1.sh'"; shareOpenClawSnapshot(plain, tmp) != plain {
		t.Error("an ordinary line was changed")
	}
	line := shareOpenClawSnapshot("if [ -r '"+dir+"/1.sh' ]; then . '"+dir+"/1.sh'; fi\ngreet", tmp)
	if output, err := exec.Command("sh", "-c", line).CombinedOutput(); string(output) != "hello\n" || strings.Contains(line, dir) {
		t.Errorf("%s: %s, %v", line, output, err)
	}
}
