package dotfile

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
)

const byteOrderMark = "\ufeff"

// A shell's test has a space after its bracket, and so is no header.
var header = regexp.MustCompile(`^\s*(\[\[?[^\s\[\]][^\]]*\]\]?)\s*([#;].*)?\s*$`)

// sectionID tells apart the sections that have one name. The lines before the first header have the zero value.
type sectionID struct {
	name   string
	repeat int
}

// sections is a file in the manner of INI. Any other text is a single section.
type sections struct {
	order   []sectionID
	headers map[sectionID]string
	lines   map[sectionID][]string // Every line has its end.
}

func readSections(content []byte) sections {
	s := sections{order: []sectionID{{}}, headers: map[sectionID]string{{}: ""}, lines: map[sectionID][]string{}}
	var current sectionID
	repeats := map[string]int{}
	for line := range strings.Lines(strings.TrimPrefix(string(content), byteOrderMark)) {
		line = strings.TrimSuffix(line, "\n") + "\n"
		if match := header.FindStringSubmatch(line); match != nil {
			current = sectionID{match[1], repeats[match[1]]}
			repeats[current.name]++
			s.order, s.headers[current] = append(s.order, current), line
		} else {
			s.lines[current] = append(s.lines[current], line)
		}
	}
	return s
}

func (s sections) has(id sectionID) bool {
	_, found := s.headers[id]
	return found
}

// mergeSections merges each section on its own, so that no line ends up under another header.
func mergeSections(name string, seenText, presentText, wantedText []byte) (merged []byte, clean bool) {
	seen, present, wanted := readSections(seenText), readSections(presentText), readSections(wantedText)
	if bytes.HasPrefix(presentText, []byte(byteOrderMark)) {
		merged = []byte(byteOrderMark)
	}
	for _, id := range joinOrder(present, wanted) {
		keyed := id.name != "" || slices.Contains([]string{".npmrc", "npmrc", "rc", "env", "auth.ini", "gradle.properties"}, path.Base(name))
		lines, clean := mergeLines(seen.lines[id], present.lines[id], wanted.lines[id], keyed)
		removed := seen.has(id) && !wanted.has(id)
		switch {
		case !clean, removed && len(lines) > 0 && replacesHeader(seen, wanted):
			return nil, false
		case len(lines) == 0 && (removed || seen.has(id) && !present.has(id)):
			continue
		case present.has(id):
			merged = append(merged, present.headers[id]...)
		default:
			merged = append(merged, wanted.headers[id]...)
		}
		merged = append(merged, strings.Join(lines, "")...)
	}
	return merged, true
}

// replacesHeader reports whether a section may have been renamed, which would leave behind the lines that the command did not see.
func replacesHeader(seen, wanted sections) bool {
	return slices.ContainsFunc(wanted.order, func(id sectionID) bool { return !seen.has(id) })
}

// joinOrder returns the present sections, with each new one before the section that follows it in wanted.
func joinOrder(present, wanted sections) []sectionID {
	order, at := slices.Clone(present.order), len(present.order)
	for _, id := range slices.Backward(wanted.order) {
		if present.has(id) {
			at = slices.Index(order, id)
		} else {
			order = slices.Insert(order, at, id)
		}
	}
	return order
}
