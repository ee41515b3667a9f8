package fileedit

import (
	"fmt"
	"slices"
	"strings"
)

// Hunk puts the lines New in the place of the first lines Old that follow its Anchors, and the hunk before it.
type Hunk struct {
	Anchors, Old, New []string
	// AtEnd means that Old are the file's last lines.
	AtEnd bool
}

// ParsePatch reads the format of the apply_patch tools, and leaves the paths as they are written. It returns nil for anything else.
func ParsePatch(patch string) (changes []Change) {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(patch, "\r\n", "\n")), "\n")
	if len(lines) < 3 || lines[0] != "*** Begin Patch" || lines[len(lines)-1] != "*** End Patch" {
		return nil
	}
	actions := map[string]Action{"*** Add File": Write, "*** Update File": Patch, "*** Delete File": Delete}
	for _, line := range lines[1 : len(lines)-1] {
		header, name, _ := strings.Cut(line, ": ")
		if action, begins := actions[header]; begins && name != "" {
			changes = append(changes, Change{Action: action, Path: name})
		} else if len(changes) == 0 || !changes[len(changes)-1].take(line) {
			return nil
		}
	}
	if slices.ContainsFunc(changes, Change.isUnclear) {
		return nil
	}
	return changes
}

// take adds a line of a patch, and reports whether it belongs there.
func (c *Change) take(line string) bool {
	if added, is := strings.CutPrefix(line, "+"); is && c.Action == Write {
		c.Content = append(c.Content, added+"\n"...)
		return true
	} else if c.Action != Patch {
		return false
	} else if target, is := strings.CutPrefix(line, "*** Move to: "); is && c.Hunks == nil && c.MoveTo == "" {
		c.MoveTo = target
		return target != ""
	}
	anchor, anchored := strings.CutPrefix(line, "@@ ")
	begins := anchored || line == "@@"
	if last := len(c.Hunks) - 1; last < 0 || begins && len(c.Hunks[last].Old)+len(c.Hunks[last].New) > 0 {
		c.Hunks = append(c.Hunks, Hunk{})
	}
	switch hunk := &c.Hunks[len(c.Hunks)-1]; {
	case anchored && anchor != "":
		hunk.Anchors = append(hunk.Anchors, anchor)
	case begins:
	case line == "*** End of File":
		hunk.AtEnd = true
	case line == "" || line[0] == ' ':
		kept := strings.TrimPrefix(line, " ")
		hunk.Old, hunk.New = append(hunk.Old, kept), append(hunk.New, kept)
	case line[0] == '-':
		hunk.Old = append(hunk.Old, line[1:])
	case line[0] == '+':
		hunk.New = append(hunk.New, line[1:])
	default:
		return false
	}
	return true
}

// isUnclear reports whether a patch says nothing, or adds lines after an anchor alone, which some tools put at the file's end.
func (c Change) isUnclear() bool {
	return c.Action == Patch && c.Hunks == nil && c.MoveTo == "" ||
		slices.ContainsFunc(c.Hunks, func(h Hunk) bool { return h.Old == nil && (h.Anchors != nil || h.New == nil) })
}

func patched(text string, hunks []Hunk) (string, error) {
	if len(hunks) == 0 {
		return text, nil
	}
	var rest, done, appended []string
	for line := range strings.Lines(text) {
		rest = append(rest, strings.TrimSuffix(line, "\n"))
	}
	for i, hunk := range hunks {
		if len(hunk.Old) == 0 {
			appended = append(appended, hunk.New...)
			continue
		}
		at := hunk.find(rest)
		if at < 0 {
			return "", fmt.Errorf("the lines of hunk %d are not there, letter for letter", i+1)
		}
		done, rest = append(append(done, rest[:at]...), hunk.New...), rest[at+len(hunk.Old):]
	}
	return strings.Join(slices.Concat(done, rest, appended, []string{""}), "\n"), nil
}

// find returns the index of the hunk's first old line, or -1.
func (h Hunk) find(lines []string) int {
	from := 0
	for _, anchor := range h.Anchors {
		at := slices.IndexFunc(lines[from:], func(line string) bool { return strings.TrimSpace(line) == strings.TrimSpace(anchor) })
		if at < 0 {
			return -1
		}
		from += at + 1
	}
	if h.AtEnd {
		from = max(from, len(lines)-len(h.Old))
	}
	for at := from; at+len(h.Old) <= len(lines); at++ {
		if slices.Equal(lines[at:at+len(h.Old)], h.Old) {
			return at
		}
	}
	return -1
}
