package shellparse

import (
	"slices"
	"strings"
)

var (
	keywords = []string{"if", "then", "elif", "else", "while", "until", "do", "{", "!", "coproc"}
	// A stray quote may be part of a word, or begin a line for another shell.
	quotesDropped = strings.NewReplacer(`"`, "", "'", "", `\`, "")
	quotesParting = strings.NewReplacer(`"`, ";", "'", ";")
)

// scan finds the commands in text that the parser rejects, since bash may still run it.
// It errs towards finding too many commands rather than too few.
func (r *reader) scan(text string, depth int) {
	r.Unsure = append(r.Unsure, AnyVariable)
	for line := range strings.Lines(strings.NewReplacer("\\\n", "", "|\n", "| ").Replace(text)) {
		if !r.spend(line) {
			return
		}
		if statements, _, err := Parse(line); err == nil {
			r.statements(statements, depth)
			continue
		}
		r.split(quotesDropped.Replace(line), depth)
		if strings.ContainsAny(line, `"'`) {
			r.split(quotesParting.Replace(line), depth)
		}
	}
}

// split takes whatever stands between two operators for a command.
func (r *reader) split(line string, depth int) {
	for piece := range strings.FieldsFuncSeq(line, func(c rune) bool { return strings.ContainsRune(";&()`", c) }) {
		for i, simple := range strings.Split(piece, "|") {
			argv := strings.Fields(simple)
			for len(argv) > 0 && (slices.Contains(keywords, argv[0]) || strings.Contains(argv[0], "=")) {
				argv = argv[1:]
			}
			// In `sh -c "$(...)"` and `sh <(...)`, the operator has cut the last word short.
			substitutes := len(argv) > 1 && (argv[0] == "eval" || Interprets(argv[0])) && slices.Contains([]string{"$", "<"}, argv[len(argv)-1])
			r.RunsOutput = r.RunsOutput || substitutes || i > 0 && runsStdin(argv)
			r.command(Call{Words: argv}, depth)
		}
	}
}
