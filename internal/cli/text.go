package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"clawrun/internal/client"
	"clawrun/internal/wire"
)

// say writes clawrun's own lines to stderr.
func say(lines ...string) {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString("clawrun: " + harmless(strings.ReplaceAll(line, "\n", "; ")) + "\n")
	}
	if text.Len() > 0 {
		fmt.Fprint(os.Stderr, text.String())
	}
}

// harmless escapes what a terminal would act on. Names and arguments come from
// commands, and must not be able to redraw the history.
func harmless(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return escaped.String()
}

// word quotes an argument as bash would read it back.
func word(argument string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("%+,-./:=@_", r)
	}
	switch {
	case argument != "" && strings.TrimFunc(argument, plain) == "":
		return argument
	case harmless(argument) != argument:
		return "$'" + harmless(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(argument)) + "'"
	default:
		return "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}
}

func commandLine(argv []string) string {
	words := make([]string, len(argv))
	for i, argument := range argv {
		words[i] = word(argument)
	}
	return strings.Join(words, " ")
}

func changeName(change wire.Change) string {
	name := word(change.Path)
	if change.Type == "directory" {
		name += "/"
	}
	if change.From != "" {
		name = word(change.From) + name[len(word(change.Path)):] + " -> " + name
	}
	return name
}

func changeLine(change wire.Change) string {
	return fmt.Sprintf("  %-8s  %s", change.Change, changeName(change))
}

func sayConflicts(conflicts []wire.Conflict) {
	const most = 50
	for _, conflict := range conflicts[:min(most, len(conflicts))] {
		by := "outside clawrun"
		if conflict.By != "" {
			by = "last by operation " + conflict.By
		}
		if strings.HasPrefix(conflict.Reason, "is open") {
			by = "end that first; `clawrun ps` lists the jobs"
		}
		say(fmt.Sprintf("  %s: %s (%s)", word(conflict.Path), conflict.Reason, by))
	}
	if len(conflicts) > most {
		say(fmt.Sprintf("  and %d more, which --json lists", len(conflicts)-most))
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// patchOutput is stdout. On a terminal it shows escape characters instead of obeying them.
func (a *app) patchOutput() io.Writer {
	if client.IsTerminal(int(os.Stdout.Fd())) {
		return withoutEscapes{a.out}
	}
	return a.out
}

type withoutEscapes struct{ io.Writer }

func (w withoutEscapes) Write(data []byte) (int, error) {
	_, err := strings.NewReplacer("\x1b", "^[", "\r", "^M", "\b", "^H", "\u009b", `\u009b`).WriteString(w.Writer, string(data))
	return len(data), err
}
