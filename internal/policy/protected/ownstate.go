package protected

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitconfig"
)

// HasSettingsOf reports whether a directory has something that an agent would run once it trusts that directory.
func HasSettingsOf(agent, dir string) bool {
	shared := []string{".mcp.json", ".agents/plugins"}
	return len(riskyEntries(gitconfig.ReadSmall(dir+"/"+dotEnv))) > 0 || slices.ContainsFunc(slices.Concat(agentSettings, promptDirs), func(name string) bool {
		return (strings.Contains(name, agent) || slices.Contains(shared, name)) && safefs.FileType(path.Join(dir, name)) != 0
	})
}

// IsPlainPrompt reports whether a skill's Markdown only instructs a model: it starts no program, and allows no tool.
func IsPlainPrompt(data []byte) bool {
	return len(riskyFrontMatter(data)) == 0 && !regexp.MustCompile("(?i)allowed.?tools|!`|```!|!\\{").Match(data)
}
