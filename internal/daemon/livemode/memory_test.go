package livemode

import (
	"testing"

	"clawrun/internal/format/shellparse"
)

func TestKeyLeavesOutTheWrapper(t *testing.T) {
	keyOf := func(dir, line string) string { return Key(dir, shellparse.Read([]string{"bash", "-c", line})) }
	key := keyOf("/a", "make dev")
	if keyOf("/a", `source /snapshot-1 && eval 'make  dev' && pwd >/tmp/cwd-2`) != key || Key("/a", shellparse.Read([]string{"make", "dev"})) != key {
		t.Error("a wrapper changes the key")
	}
	if keyOf("/a", "make test") == key || keyOf("/b", "make dev") == key {
		t.Error("another command has the same key")
	}
}
