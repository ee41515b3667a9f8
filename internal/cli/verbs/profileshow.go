package verbs

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"clawrun/internal/base/display"
	"clawrun/internal/policy/ceiling"
	"clawrun/profiles"
)

func (a *app) showProfile(library profiles.Library, reference string) error {
	top, err := ceiling.Load()
	if err != nil {
		return err
	}
	shown := struct {
		profiles.Profile
		Ceiling string            `json:"ceiling,omitempty"`
		Origins []profiles.Origin `json:"origins"`
	}{}
	if shown.Profile, shown.Origins, err = top.Explain(library, reference); err != nil {
		return err
	}
	if top != nil {
		shown.Ceiling = ceiling.Path
	}
	if a.json {
		return a.printJSON(shown)
	}
	var text strings.Builder
	if err := toml.NewEncoder(&text).SetArraysMultiline(true).Encode(shown.Profile); err != nil {
		return err
	}
	if top != nil {
		fmt.Fprintf(a.out, "# This is the profile under the ceiling %s.\n", ceiling.Path)
	}
	_, err = fmt.Fprint(a.out, withOrigins(text.String(), shown.Origins))
	return err
}

// withOrigins puts a comment before each run of values that have one origin. The encoder has given each value a line of its own.
func withOrigins(encoded string, origins []profiles.Origin) string {
	byKey := map[string][]profiles.Origin{}
	for _, origin := range origins {
		byKey[origin.Key] = append(byKey[origin.Key], origin)
	}
	var out strings.Builder
	var table, key, last string
	unquote := strings.NewReplacer("'", "", `"`, "")
	for line := range strings.Lines(encoded) {
		indent, hasValue := "", true
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), " = "); {
		case strings.HasPrefix(line, " "):
			indent = "  "
		case strings.HasPrefix(line, "["):
			key, last = unquote.Replace(strings.Trim(name, "[]")), ""
			table, hasValue = key+".", strings.HasPrefix(line, "[[")
		default:
			key, hasValue = table+unquote.Replace(name), value != "" && value != "["
		}
		if hasValue && len(byKey[key]) > 0 {
			if comment := describeOrigin(byKey[key][0]); comment != last {
				fmt.Fprintf(&out, "%s# %s\n", indent, comment)
				last = comment
			}
			byKey[key] = byKey[key][1:]
		}
		out.WriteString(line)
	}
	return out.String()
}

func describeOrigin(origin profiles.Origin) string {
	kind := map[string]string{"built-in": "the built-in ", "ceiling": "the ceiling, "}[origin.From]
	return "from " + kind + display.Harmless(origin.Source)
}
