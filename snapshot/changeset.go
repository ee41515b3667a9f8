package snapshot

import (
	"path"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// ChangeSet takes a workspace, and any other roots, from one state to another.
type ChangeSet struct {
	workspace string
	parts     []part // No part is empty.
	blobs     *blob.Store
	databases []dbimage.Change
}

// part is the changes in one root.
type part struct {
	root string
	// transient marks files that are expected to vanish, and then conflict with nothing.
	transient bool
	changes   []tree.Change
}

// shown returns a path in a root as people see it: relative in the workspace, and otherwise absolute.
func shown(workspace, root, name string) string {
	if root == workspace || name == "" {
		return name
	}
	absolute := path.Join(root, name)
	if workspace != "" && safefs.Within(absolute, workspace) {
		return path.Clean("./" + absolute[len(workspace):])
	}
	return absolute
}

// split parts changes into the rest, and those at and below the paths, which are as in an Effect.
func split(parts []part, workspace string, paths []string) (rest, splitOff []part) {
	for _, p := range parts {
		kept, taken := tree.Split(p.changes, func(name string) bool { return slices.Contains(paths, shown(workspace, p.root, name)) })
		if len(kept) > 0 {
			rest = append(rest, part{p.root, p.transient, kept})
		}
		if len(taken) > 0 {
			splitOff = append(splitOff, part{p.root, p.transient, taken})
		}
	}
	return rest, splitOff
}

// Empty reports whether applying the set would do nothing at all.
func (c ChangeSet) Empty() bool { return len(c.parts) == 0 && !dbimage.Changed(c.databases) }
