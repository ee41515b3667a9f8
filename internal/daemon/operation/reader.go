package operation

import (
	"fmt"
	"slices"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/readers"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// asReader returns the offer of a read-only view for a staged command that is likely only to read, or nil.
func (c *execution) asReader(roots []snapshot.Root) *sandbox.Reader {
	at := slices.IndexFunc(roots, func(root snapshot.Root) bool { return safefs.Within(c.Request.Workspace, root.Path) })
	// The view shows the real files, as a live command's does, and has no whiteouts or placeholders.
	if at < 0 || len(roots[at].Covered) > 0 || roots[at].EnvFiles != nil || !readers.Likely(c.Request.Command.Argv, c.text) || c.whyNotLive() != nil {
		return nil
	}
	return &sandbox.Reader{Root: roots[at].Path, Words: c.text.Words, Reads: readers.Reads, Moved: c.readerMoved}
}

func (c *execution) readerMoved(cause string, err error) {
	if err != nil {
		c.notices.tell(fmt.Sprintf("ended the command, which had only read so far, since it could not be moved to an overlay (%v); "+
			"run it again, and if it fails again, with `clawrun --live`", err))
	} else if c.Request.Debug {
		c.notices.tell("debug: moved to the overlay, since it was about to " + display.Harmless(cause))
	}
}
