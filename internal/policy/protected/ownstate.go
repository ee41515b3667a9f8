package protected

import (
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

// HasAgentSettings reports whether a directory has something that an agent would run once it trusts that directory.
func HasAgentSettings(dir string) bool {
	return slices.ContainsFunc(slices.Concat(agentSettings, promptDirs), func(name string) bool { return safefs.FileType(dir+"/"+strings.Trim(name, "/")) != 0 })
}

// IsPlainPrompt reports whether a skill's Markdown only instructs a model: it starts no program, and allows no tool.
func IsPlainPrompt(data []byte) bool {
	return len(riskyFrontMatter(data)) == 0 && !regexp.MustCompile("(?i)allowed.?tools|!`|```!|!\\{").Match(data)
}
