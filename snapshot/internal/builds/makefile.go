package builds

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	largestMakefile = 1 << 20
	mostTargets     = 512
)

var (
	assignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:(?:export|override)\s+)*([\w.-]+)\s*(\+|\?|:*)=(.*)`)
	})
	reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$[({][^(){}]*[)}]`) })
)

// targetsOf returns patterns for the last names of the files that a makefile has a recipe for. It follows
// plain variables, and leaves out what only make could work out, since it must run nothing.
func targetsOf(makefile string) (patterns []string) {
	variables := map[string]string{}
	expand := func(text string) string {
		return reference().ReplaceAllStringFunc(text, func(found string) string {
			// The bound keeps variables that repeat each other from growing without end.
			if value, known := variables[found[2:len(found)-1]]; known && len(value) < 4096 {
				return value
			}
			return "$"
		})
	}
	var heads []string
	for line := range strings.Lines(strings.NewReplacer("\ufeff", "", "\\\r\n", " ", "\\\n", " ").Replace(makefile)) {
		hasRecipe := strings.HasPrefix(line, "\t")
		if line, _, _ = strings.Cut(line[:min(len(line), 4096)], "#"); !hasRecipe {
			if match := assignment().FindStringSubmatch(line); match != nil && match[2] == "+" {
				variables[match[1]] = expand("$(" + match[1] + ") " + match[3])
			} else if match != nil {
				variables[match[1]] = strings.TrimSpace(expand(match[3]))
			} else if head, rest, isRule := strings.Cut(expand(line), ":"); isRule {
				heads, hasRecipe = strings.Fields(head), strings.Contains(rest, ";")
			}
		}
		for i := 0; i < len(heads) && hasRecipe && len(patterns) < mostTargets; i++ {
			if name := path.Base(heads[i]); name != "%" && !strings.Contains(name, "$") && !slices.Contains(makefiles, name) {
				patterns = append(patterns, strings.ReplaceAll(name, "%", "*"))
			}
		}
		if hasRecipe {
			heads = nil
		}
	}
	return patterns
}
