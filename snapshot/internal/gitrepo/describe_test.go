package gitrepo

import (
	"testing"

	"clawrun/snapshot/internal/tree"
)

func TestOtherChangesAreNotLookedAt(t *testing.T) {
	changes := []tree.Change{{Path: tree.Root}, {Path: "src"}, {Path: "src/main.go"}, {Path: ".gitignore"}}
	if dirs := GitDirs(changes); len(dirs) > 0 {
		t.Errorf("%q may be repositories", dirs)
	}
}
