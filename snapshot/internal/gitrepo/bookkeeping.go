package gitrepo

import (
	"path"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// leftovers are the files and refs that tell only of the last command of some kind.
var leftovers = []string{"ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE", "gc.log"}

// IsBookkeeping reports whether a change at a name in a git directory holds nobody's work,
// and so gives way to a later one: that of a reflog, or of what the last command of some kind left.
func IsBookkeeping(name string, change tree.Change) bool {
	if change.Before.IsDir() || change.After.IsDir() {
		return false
	}
	name = "/" + name
	if strings.Contains(name, "/logs/refs/") || strings.HasSuffix(name, "/logs/HEAD") {
		// The stash's log is the stash.
		return !strings.HasPrefix(name, "/refs/") && !strings.HasSuffix(name, "/logs/refs/stash")
	}
	return !strings.Contains(name, "/refs/") &&
		(slices.Contains(leftovers, path.Base(name)) || strings.HasSuffix(name, "/info/refs") || strings.HasSuffix(name, "/objects/info/packs"))
}
