package gitpatch

import (
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/base/linediff"
)

// isUnread reports whether history lacks the start of a side, as it does for a large file that was only appended to or linked.
func (p filePair) isUnread() bool {
	return p.before.mode != 0 && p.before.version.Unread() > 0 || p.after.mode != 0 && p.after.version.Unread() > 0
}

// endHunks compares the saved ends of a file, from their first whole line. It numbers that line as the second:
// git looks for a hunk that has no context after it at the end of the file, unless it claims to start at the first.
func (p filePair) endHunks() (hunks udiff.UnifiedDiff, isText bool, err error) {
	var ends [2]string
	for i, s := range []side{p.before, p.after} {
		if s.mode == 0 || s.size()-s.version.Unread() > largestText {
			return hunks, false, nil
		}
		var end strings.Builder
		if err := s.version.CopyEnd(&end); err != nil || strings.Contains(end.String(), "\x00") {
			return hunks, false, err
		}
		ends[i] = end.String()
	}
	cut := strings.IndexByte(ends[0], '\n') + 1
	if cut == 0 || !strings.HasPrefix(ends[1], ends[0][:cut]) || !strings.Contains(ends[0][cut:], "\n") || !strings.Contains(ends[1][cut:], "\n") {
		return hunks, false, nil // A hunk needs a whole line of context.
	}
	before, after := ends[0][cut:], ends[1][cut:]
	hunks, err = udiff.ToUnifiedDiff(p.before.label("a/"), p.after.label("b/"), before, linediff.Edits(before, after), udiff.DefaultContextLines)
	for _, hunk := range hunks.Hunks {
		hunk.FromLine, hunk.ToLine = hunk.FromLine+1, hunk.ToLine+1
	}
	return hunks, true, err
}

// noteUnread writes a comment that says what the patch has of such a file.
func (p filePair) noteUnread(w io.Writer) error {
	_, isText, err := p.hunks()
	switch {
	case err != nil:
	case isText:
		_, err = fmt.Fprintf(w, "# history has only the end of this large file, so its line numbers count from there: %s\n", quote(p.after.path))
	case p.before.mode == 0 || p.after.mode == 0:
		_, err = fmt.Fprintf(w, "# a hard link to a large file, which a patch cannot carry: %s\n", quote(p.after.path))
	default:
		_, err = fmt.Fprintf(w, "# resized from %d to %d bytes, which a patch cannot carry, since history has only its end: %s\n", p.before.size(), p.after.size(), quote(p.after.path))
	}
	return err
}
