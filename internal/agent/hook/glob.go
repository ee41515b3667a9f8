package hook

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// globBases returns the directories, or files, below which all of a pattern's matches lie.
// It reports false if that cannot be told: the pattern climbs after a wildcard, or has too many choices.
func globBases(pattern string) (bases []string, bounded bool) {
	if len(pattern) > unix.PathMax {
		return nil, false
	}
	choices, bounded := expandBraces(pattern)
	// Glob matchers read a class of one character as that character, so "[.][.]" means ".." too.
	escapes := regexp.MustCompile(`\\(.)|\[\\?([^]!^*?])\]|\[\.+-?\.+\]`)
	for _, choice := range choices {
		names := strings.Split(escapes.ReplaceAllStringFunc(choice, func(escape string) string {
			if strings.HasPrefix(escape, "[.") {
				return "."
			}
			return escapes.ReplaceAllString(escape, "$1$2")
		}), "/")
		wild := slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name, "*?[(!") })
		if wild < 0 {
			wild = len(names)
		}
		base := strings.Join(names[:wild], "/")
		if base == "" && strings.HasPrefix(choice, "/") {
			base = "/"
		}
		if bounded = bounded && !slices.Contains(names[wild:], ".."); !slices.Contains(bases, base) {
			bases = append(bases, base)
		}
	}
	return bases, bounded
}

// expandBraces makes a pattern for each choice in "{a,b}", innermost first, or reports that there are too many.
func expandBraces(pattern string) (choices []string, all bool) {
	const mostSteps = 1024
	group := regexp.MustCompile(`\{[^{}]*\}`)
	pending := []string{pattern}
	for i := 0; i < len(pending); i++ {
		text := pending[i]
		at := group.FindStringIndex(text)
		if at == nil {
			choices = append(choices, text)
			continue
		}
		inner := text[at[0]+1 : at[1]-1]
		if from, to, isRange := strings.Cut(inner, ".."); isRange && from != "" && to != "" && !strings.ContainsAny(inner, ",/") {
			inner = "*"
		}
		for choice := range strings.SplitSeq(inner, ",") {
			if pending = append(pending, text[:at[0]]+choice+text[at[1]:]); len(pending) > mostSteps {
				return nil, false
			}
		}
	}
	return choices, true
}
