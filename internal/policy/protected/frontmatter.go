package protected

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// riskyKeys are the front matter keys that make an agent start programs or skip its permission prompts.
var riskyKeys = []string{"hooks", "mcpServers", "mcp_servers", "lspServers", "permissionMode"}

// keyInText finds what another YAML parser might take for a risky key: the word where a key can
// stand, an explicit key, an alias as a key, or a quoted key with an escape in it.
var keyInText = sync.OnceValue(func() *regexp.Regexp {
	const start, end = `(?m)(?:^|[{,\x{85}\x{2028}\x{2029}])[\s\x{feff}]*(?:[!&]\S*\s+)*`, `\s*:`
	return regexp.MustCompile(start + `(?:["']?(` + strings.Join(riskyKeys, "|") + `)["']?` + end + `|\?\s|\*[\w-]+\s+:|"[^"\n]*\\[xuU\n][^"]*"` + end + `)`)
})

// riskyFrontMatter returns the parts of a Markdown file's front matter that can make an agent run code, by key.
func riskyFrontMatter(data []byte) map[string]string {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	text, has := strings.CutPrefix(strings.TrimLeftFunc(text, isBlank), "---")
	if !has {
		return nil
	}
	// Claude Code ends the front matter at the first three dashes, and other agents at the first line of them.
	short, _, _ := strings.Cut(text, "---")
	long, _, _ := strings.Cut(text, "\n---\n")
	entries := map[string]string{}
	for _, matter := range []string{short, long} {
		addRiskyKeys(entries, strings.TrimSuffix(strings.TrimRight(matter, "\n"), "\n---"))
	}
	return entries
}

func addRiskyKeys(entries map[string]string, matter string) {
	const largest = 64 << 10
	if len(matter) > largest {
		entries[uncheckable] += matter
		return
	}
	var keys map[string]yaml.Node
	err := yaml.Unmarshal([]byte(matter), &keys)
	parsed := map[string]int{}
	for _, key := range riskyKeys {
		if node, has := keys[key]; has && err == nil {
			var value any
			if node.Decode(&value) != nil {
				value = matter
			}
			entries[key] += fmt.Sprintf("%#v\n", value)
			parsed[key]++
			countKeys(&node, parsed)
		}
	}
	// Agents repair invalid YAML, so a key that the parser missed counts too, with the whole front matter as its value.
	for _, match := range keyInText().FindAllStringSubmatch(matter, -1) {
		if parsed[match[1]]--; parsed[match[1]] == -1 {
			entries[cmp.Or(match[1], uncheckable)] += matter
		}
	}
}

// countKeys counts the keys of all mappings in a node. An alias has no content of its own, so this ends.
func countKeys(node *yaml.Node, counts map[string]int) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value != "" {
			counts[child.Value]++
		}
		countKeys(child, counts)
	}
}
