package hook

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var patchHeaders = []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"}

// isBlank reports whether Rust or JavaScript takes a character for white space.
func isBlank(r rune) bool { return r == '\uFEFF' || unicode.IsSpace(r) }

// patchedNames returns the files that a patch names, as they are written.
func patchedNames(patch string) (names []string) {
	for line := range strings.SplitSeq(patch, "\n") {
		line = strings.TrimLeftFunc(strings.TrimSuffix(line, "\r"), isBlank)
		for _, header := range patchHeaders {
			if name, found := strings.CutPrefix(line, header); found {
				names = append(names, strings.TrimPrefix(name, " "))
			}
		}
	}
	return names
}

// patchCommand is the start of a line that Codex may take for a patch.
const patchCommand = `^\s*(?:cd +(?:[\w./][\w./@+-]*|'[^'\n]+'|"[^"$\\\n` + "`" + `]+") *&& *)?apply_?patch *`

// IsPatch reports whether a line is nothing but a patch in a here-document, at most after a cd.
// Codex runs no shell for that, and calls the hook again as for its own tool.
func (e Event) IsPatch() bool {
	if e.Agent != Codex || !strings.Contains(e.Line(), "*** Begin Patch") {
		return false
	}
	found := regexp.MustCompile(patchCommand + `<< ?(['"]?)(\w+)(['"]?)\n(\*\*\* Begin Patch\n(?s:.*)\n\*\*\* End Patch\n)(\w+)\n*$`).FindStringSubmatch(e.Line())
	if found == nil {
		return false
	}
	quote, word, body := found[1], found[2], found[4]
	// Codex ends the here-document at any line that begins with the delimiter, and then gives the whole text to a shell.
	endsEarly := slices.ContainsFunc(strings.Split(body, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimLeftFunc(line, isBlank), word) })
	return quote == found[3] && word == found[5] && !endsEarly && (quote != "" || !strings.ContainsAny(body, "$`\\"))
}
