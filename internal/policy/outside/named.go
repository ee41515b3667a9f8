package outside

import (
	"os"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
)

// Command is a command line, with what its paths are relative to.
type Command struct {
	Line   string
	Text   shellparse.Text
	Dir    string
	Getenv func(name string) string
}

// NamedBy returns the patterns of the paths in home that a command names. It also reads the inside of quotes, where a script may name one.
func (r Rules) NamedBy(c Command) (named []string) {
	const mostWords = 2000
	unquoted := strings.NewReplacer(`"`, "", "'", "").Replace(c.Line)
	words := slices.Concat(c.Text.Words, strings.FieldsFunc(unquoted, func(char rune) bool { return strings.ContainsRune(" \t\r\n`:;,|&<>()=", char) }))
	words = words[:min(len(words), mostWords)]
	dirs := []string{c.Dir}
	for _, argv := range c.Text.Commands {
		if argv[0] == "cd" || argv[0] == "pushd" {
			dirs = append(dirs, r.place(c, c.Dir, strings.Join(argv[1:], "")))
			if len(argv) == 1 || argv[1] == "" { // A variable, such as $HOME, reads as nothing.
				dirs[len(dirs)-1] = r.Home
			}
		}
	}
	add := func(absolute string) {
		if absolute != r.Home && safefs.Within(absolute, r.Home) && !slices.Contains(named, absolute) {
			named = append(named, absolute)
		}
	}
	add(c.Dir)
	for _, dir := range slices.Compact(dirs[:min(len(dirs), 8)]) {
		for _, word := range words {
			// A shell's * matches no name that begins with a dot.
			if absolute := r.place(c, dir, word); word != "" && !strings.HasPrefix(absolute, r.Home+"/*") && (r.IsDotPath(absolute) || safefs.MatchesAnywhere(r.Disposable, absolute)) {
				add(absolute)
			}
		}
	}
	// `cp x ~/.config` names ~/.config/x.
	for _, dir := range slices.DeleteFunc(slices.Clone(named), func(dir string) bool { return !r.isShared(dir) }) {
		for _, argv := range c.Text.Commands {
			if slices.Contains([]string{"cp", "mv", "ln", "install", "rsync"}, argv[0]) {
				for _, word := range argv[1:] {
					add(path.Join(dir, path.Base(word)))
				}
			}
		}
	}
	return named
}

// place returns the pattern that a word stands for in a directory.
func (Rules) place(c Command, dir, word string) string {
	if word == "~" || strings.HasPrefix(word, "~/") {
		word = "$HOME" + word[1:]
	}
	if word = os.Expand(word, c.Getenv); !path.IsAbs(word) {
		word = dir + "/" + word
	}
	if wild := strings.IndexAny(word, "?[{"); wild >= 0 {
		word = word[:wild] + "*"
	}
	return Resolve(word)
}

// Resolve follows the symlinks in a pattern, up to its first *.
func Resolve(pattern string) string {
	fixed, rest := pattern, ""
	if star := strings.IndexByte(pattern, '*'); star >= 0 {
		slash := strings.LastIndexByte(pattern[:star], '/')
		fixed, rest = pattern[:slash+1], pattern[slash+1:]
	}
	// The last name stays, since a command that replaces a symlink changes that name.
	if rest == "" {
		fixed, rest = path.Split(path.Clean(fixed))
	}
	return path.Join(safefs.Resolve(fixed, safefs.FileType).Path, rest)
}
