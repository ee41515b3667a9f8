package dotfile

import (
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/linediff"
	"clawrun/internal/policy/secret"
)

var assignment = regexp.MustCompile(`^\s*([^\s=#;]+)\s*=`)

// listKeys may be given many times, and each line adds a value.
var listKeys = []string{"directory", "path", "insteadof", "pushinsteadof", "helper", "fetch", "push", "extraheader", "repo"}

// keyOf returns the name that a line gives its one value, or "".
func keyOf(line string) string {
	match := assignment.FindStringSubmatch(line)
	if match == nil || strings.HasSuffix(match[1], "[]") || slices.Contains(listKeys, strings.ToLower(match[1])) {
		return ""
	}
	return match[1]
}

func withoutEnd(line string) string { return strings.TrimRight(line, "\r\n") }

// align returns the index in to of each line of from, or -1 if it is gone.
func align(from, to []string) []int {
	join := func(lines []string) string {
		var text strings.Builder
		for _, line := range lines {
			text.WriteString(withoutEnd(line) + "\n")
		}
		return text.String()
	}
	old, places := join(from), make([]int, 0, len(from))
	done, next := 0, 0
	keep := func(text string) {
		for range strings.Count(text, "\n") {
			places = append(places, next)
			next++
		}
	}
	for _, edit := range linediff.Edits(old, join(to)) {
		keep(old[done:edit.Start])
		places = append(places, slices.Repeat([]int{-1}, strings.Count(old[edit.Start:edit.End], "\n"))...)
		done, next = edit.End, next+strings.Count(edit.New, "\n")
	}
	keep(old[done:])
	return places
}

// hunk replaces the seen lines from start up to end.
type hunk struct {
	start, end int
	added      []string
}

func hunks(seen, wanted []string) (found []hunk) {
	start, next := 0, 0
	for i, place := range append(align(seen, wanted), len(wanted)) {
		if place < 0 {
			continue
		} else if i > start || place > next {
			found = append(found, hunk{start, i, wanted[next:place]})
		}
		start, next = i+1, place+1
	}
	return found
}

// lineMerge is the present lines of a section, with the edits that are to be made to them.
type lineMerge struct {
	seen, present []string
	// keyed means that the lines set keys, so that their order is of no account.
	keyed bool
	// places has the index in present of each seen line, or -1, and then that of the end.
	places  []int
	dropped map[int]bool
	before  map[int][]string
}

// mergeLines differs from a merge of source code in that neighbouring edits are clean. Added lines go after those that others have added there.
func mergeLines(seen, present, wanted []string, keyed bool) (merged []string, clean bool) {
	changes := hunks(seen, wanted)
	if len(changes) == 0 {
		return present, true
	}
	m := lineMerge{seen, present, keyed, append(align(seen, asSeen(seen, present)), len(present)), map[int]bool{}, map[int][]string{}}
	for _, change := range changes {
		if !m.drop(change) {
			return nil, false
		}
	}
	for _, change := range changes {
		if !m.add(change) {
			return nil, false
		}
	}
	for i, line := range present {
		if merged = append(merged, m.before[i]...); !m.dropped[i] {
			merged = append(merged, line)
		}
	}
	return append(merged, m.before[len(present)]...), true
}

// asSeen returns the present lines, with those that the command saw without their credential in that form.
func asSeen(seen, present []string) []string {
	saw, lines := lineSet([]byte(strings.Join(seen, ""))), slices.Clone(present)
	for i, line := range lines {
		if !saw[strings.TrimSpace(line)] {
			if redacted := string(secret.Redact([]byte(line))); redacted != "" {
				lines[i] = redacted
			}
		}
	}
	return lines
}

// gap returns the present lines that stand between the nearest seen lines before and after an index.
func (m lineMerge) gap(at int) (start, end int) {
	for _, place := range m.places[:at] {
		start = max(start, place+1)
	}
	return start, m.places[at+slices.IndexFunc(m.places[at:], func(place int) bool { return place >= 0 })]
}

func (m lineMerge) drop(change hunk) bool {
	for i := change.start; i < change.end; i++ {
		place, key := m.places[i], keyOf(m.seen[i])
		switch start, end := m.gap(i); {
		case place >= 0 && withoutEnd(m.present[place]) == withoutEnd(m.seen[i]):
			m.dropped[place] = true
		case place >= 0: // The line has a credential.
			return false
		case strings.TrimSpace(m.seen[i]) == "":
		case m.keyed && key != "":
			if slices.ContainsFunc(m.present, func(line string) bool { return keyOf(line) == key && !slices.Contains(change.added, line) }) {
				return false
			}
		case start < end && !slices.Equal(m.present[start:end], change.added), start == end && len(change.added) > 0 && !m.keyed:
			return false
		}
	}
	return true
}

func (m lineMerge) add(change hunk) bool {
	start, at := m.gap(change.start)
	if change.end > change.start && m.places[change.start] < 0 && slices.Equal(m.present[start:at], change.added) {
		return true
	}
	inMissingBlock := change.start > 0 && m.places[change.start-1] < 0 && m.places[change.start] < 0
	if inMissingBlock && len(change.added) > 0 && !m.keyed {
		return false
	}
	for _, line := range change.added {
		switch other := m.rival(line); {
		case other == "":
			m.before[at] = append(m.before[at], line)
		case strings.TrimSpace(other) != strings.TrimSpace(line):
			return false
		}
	}
	return true
}

// rival returns the present line that sets the same key as line does and that the command did not see, or "".
func (m lineMerge) rival(line string) string {
	if key := keyOf(line); m.keyed && key != "" {
		for i, other := range m.present {
			if keyOf(other) == key && !slices.Contains(m.places, i) {
				return other
			}
		}
	}
	return ""
}
