package bugreport

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/policy/secret"
)

// newRedactor returns a function that masks credentials by their shapes, and by the
// values of the secret variables in environ. It also writes the home directory as ~.
func newRedactor(environ []string, home string) func(string) string {
	const shortest = 6 // A shorter value would match ordinary words.
	var values, pairs []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if len(value) >= shortest && secret.InVariable(name, value) {
			values = append(values, value)
		}
	}
	// One value may begin with another, and the first that matches wins.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		pairs = append(pairs, value, "[redacted]")
	}
	known := strings.NewReplacer(pairs...)
	inHome, err := regexp.Compile(`(^|[^\w/.-])` + regexp.QuoteMeta(path.Clean(home)) + `($|[^\w.-])`)
	return func(text string) string {
		if text = secret.Mask(known.Replace(text)); err != nil || !path.IsAbs(home) || path.Clean(home) == "/" {
			return text
		}
		return inHome.ReplaceAllString(text, "$1~$2")
	}
}
