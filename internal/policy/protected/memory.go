package protected

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"clawrun/internal/base/safefs"
)

// isInstructions reports whether a path is one of the agent's own memory files that it loads by itself, with their imports.
// A file that is not Markdown counts too, since an import of it passes as a plain word for as long as it does not exist.
func (j *judge) isInstructions(absolute string) bool {
	return safefs.MatchesAbove(j.Memory, absolute) && (path.Ext(absolute) != ".md" ||
		slices.Contains(j.Memory, absolute) || strings.Contains(absolute, "/rules/") || slices.Contains([]string{"MEMORY.md", "GEMINI.md"}, path.Base(absolute)))
}

// instructionsFile is the kind of such a file. The agent reads an imported file with no hook, so an import could show it a hidden one.
func (j *judge) instructionsFile(absolute string) *loadedFile {
	dirs := []string{path.Dir(absolute)}
	for _, pattern := range j.Memory {
		dirs = append(dirs, path.Dir(pattern)) // If the file is a symlink's target, imports may start from beside the symlink.
	}
	return &loadedFile{"an agent's own instructions, with the import @", func(data []byte) map[string]string { return imports(string(data), dirs) }}
}

// imports returns the words after an @ that may name a file, unlike an address, a user or a scoped package.
func imports(text string, dirs []string) map[string]string {
	found := map[string]string{}
	for _, word := range strings.Fields(text) {
		for at, r := range word {
			if r != '@' || at > 0 && (unicode.IsLetter(rune(word[at-1])) && word[at-1] < unicode.MaxASCII || unicode.IsDigit(rune(word[at-1]))) {
				continue
			}
			name := word[at+1:]
			goesOn := strings.HasSuffix(name, `\`) // An escaped space is a part of the path.
			if goesOn || strings.HasPrefix(name, "~") || strings.HasPrefix(name, ".") || strings.Contains(name, "..") || strings.Contains(name, ".md") || beginsAtEntry(name, dirs) {
				found[name] = ""
			}
		}
	}
	return found
}

// beginsAtEntry reports whether the first part of a path exists, with or without the punctuation after it.
func beginsAtEntry(name string, dirs []string) bool {
	if rest, inLib := strings.CutPrefix(path.Clean(name), "/lib/"); inLib {
		name, dirs = rest, []string{"/lib"} // Many projects import their own modules from @/lib.
	} else if path.IsAbs(name) {
		dirs = []string{"/"}
	}
	first := strings.TrimLeft(name, "/")
	if end := strings.IndexFunc(first, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}); end >= 0 {
		first = first[:end]
	}
	first = strings.TrimRight(first, "._")
	return first != "" && slices.ContainsFunc(dirs, func(dir string) bool { return safefs.FileType(path.Join(dir, first)) != 0 })
}
