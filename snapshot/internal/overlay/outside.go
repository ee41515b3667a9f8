package overlay

import (
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// imitates reports whether the command saw a stand-in at a path, so that the upper's copy need not be one of the real entry.
func (l *Layer) imitates(name string) bool {
	return l.Outside && (strings.HasPrefix(name, ".") || slices.Contains(l.Imitated, name))
}

// disregardImitation takes out of a candidate what came from a stand-in.
func (l *Layer) disregardImitation(c *candidate) {
	switch {
	case !l.imitates(c.Path):
	case c.Before == nil:
		c.marks.copiedUp = false
	case c.Before.IsDir() && c.After.IsDir() && !c.marks.opaque:
		after := *c.Before
		if after.Mode = c.After.Mode; c.After.Mtime.After(l.Start) {
			after.Mtime = c.After.Mtime
		}
		c.After = &after
	}
}

// dropIncidental keeps the times of directories from being all that an operation changes outside the workspace.
func (r *Result) dropIncidental() {
	if r.layer.Outside && !slices.ContainsFunc(r.Changes, func(change tree.Change) bool { return !change.Incidental }) {
		r.Changes = nil
	}
}
