package console

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-sourcemap/sourcemap"

	"clawrun/internal/base/panics"
)

var (
	scriptPosition = regexp.MustCompile(`(https?://[^\s()]+):(\d+):(\d+)`)
	inlineMap      = regexp.MustCompile(`^//# sourceMappingURL=data:application/json[^,]*;base64,(\S+)`)
)

// PointAtSources changes each place in a compiled script to the place in its source file, if the script
// carries a source map, as those of a dev server do. read returns a script's text, or "".
func PointAtSources(entries []Entry, read func(url string) string) {
	const mostScripts = 30
	defer panics.Recover(nil) // A page chooses what its maps say.
	maps := map[string]*sourcemap.Consumer{}
	translate := func(place string) string {
		parts := scriptPosition.FindStringSubmatch(place)
		script := parts[1]
		if _, known := maps[script]; !known && len(maps) < mostScripts {
			maps[script] = mapOf(read(script))
		}
		base, err := url.Parse(script)
		if err != nil || maps[script] == nil {
			return place
		}
		line, _ := strconv.Atoi(parts[2])
		column, _ := strconv.Atoi(parts[3])
		file, _, line, column, found := maps[script].Source(line, column-1)
		source, err := base.Parse(file)
		if err != nil || !found || file == "" {
			return place
		}
		return fmt.Sprintf("%s:%d:%d", keep(source.String()), line, column+1)
	}
	for i, e := range entries {
		entries[i].Source = scriptPosition.ReplaceAllStringFunc(e.Source, translate)
		if e.Kind == Exception || e.Kind == Error {
			entries[i].Text = stackFrame.ReplaceAllStringFunc(e.Text, func(frame string) string { return scriptPosition.ReplaceAllStringFunc(frame, translate) })
		}
	}
}

// mapOf returns nil unless the script ends in a sound map.
func mapOf(script string) *sourcemap.Consumer {
	const largest = 4 << 20
	comment := script[max(0, strings.LastIndex(script, "//# sourceMappingURL=")):]
	if len(comment) > largest {
		return nil
	}
	found := inlineMap.FindStringSubmatch(comment)
	if found == nil {
		return nil
	}
	encoded, err := base64.StdEncoding.DecodeString(found[1])
	if err != nil {
		return nil
	}
	consumer, _ := sourcemap.Parse("", encoded)
	return consumer
}
