package gitrepo

import (
	"path"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// leftovers are the files and refs in which git only remembers its last command of some kind.
var leftovers = []string{"ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE", "gc.log"}

// IsBookkeeping reports whether a change at a name in a git directory holds nobody's work,
// so that a later change may win. That is true of reflogs and of leftovers.
func IsBookkeeping(name string, change tree.Change) bool {
	if change.Before.IsDir() || change.After.IsDir() {
		return false
	}
	name = "/" + name
	if strings.Contains(name, "/logs/refs/") || strings.HasSuffix(name, "/logs/HEAD") {
		// The stash's reflog holds the stashed work itself.
		return !strings.HasPrefix(name, "/refs/") && !strings.HasSuffix(name, "/logs/refs/stash")
	}
	return !strings.Contains(name, "/refs/") &&
		(slices.Contains(leftovers, path.Base(name)) || strings.HasSuffix(name, "/info/refs") || strings.HasSuffix(name, "/objects/info/packs"))
}
