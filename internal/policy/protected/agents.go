package protected

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

// agentSettings are the files and directories from which an agent runs code, whatever is in them.
// An agent reads those of the directory that it starts in, so they count at any depth.
var agentSettings = []string{
	".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".claude/plugins", ".claude/launch.json", ".claude/scheduled_tasks.json", ".mcp.json",
	".codex/config.toml", ".codex/hooks.json", ".codex/hooks", ".codex/rules", ".codex/agents", ".codex/.env", ".agents/plugins",
	".gemini/settings.json", ".gemini/.env", ".gemini/hooks", ".gemini/extensions", ".gemini/policies", ".gemini/commands", ".gemini/agents",
	".gemini/sandbox.Dockerfile", ".gemini/sandbox.bashrc",
	"opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc", ".opencode/tui.json", ".opencode/tui.jsonc",
	".opencode/package.json", ".opencode/node_modules", ".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools",
	".opencode/command", ".opencode/commands", ".opencode/agent", ".opencode/agents", ".opencode/mode", ".opencode/modes",
	".aider.conf.yml", ".aider.model.settings.yml", ".openclaw/extensions", ".cursor/mcp.json", ".cursor/hooks.json", ".cursor/cli.json", ".vscode/mcp.json",
}

// settingsByTop indexes agentSettings by the first part of each path.
var settingsByTop = func() map[string][]string {
	tops := map[string][]string{}
	for _, name := range agentSettings {
		top, _, _ := strings.Cut(name, "/")
		tops[top] = append(tops[top], name)
	}
	return tops
}()

var (
	// promptDirs hold Markdown, in which only the front matter is protected. Installers link .claude/skills to .agents/skills.
	promptDirs = []string{"/.claude/skills/", "/.claude/agents/", "/.claude/commands/", "/.agents/skills/"}
	// Any of these parts makes a skill's directory a plugin, which can run code.
	pluginParts = []string{"/.claude-plugin/", "/hooks/hooks.json/", "/monitors/monitors.json/", "/.lsp.json/", "/.mcp.json/"}
	// Dependencies are exempt, since no agent starts in one and many are published with their authors' settings.
	dependencyDirs = []string{"node_modules", "site-packages"}
)

const (
	openClawHook = "HOOK.md"
	dotEnv       = ".env"
	uncheckable  = "text that cannot be checked"
)

// inRoot returns a path from the top of the outermost root that holds it, or "".
func (j *judge) inRoot(absolute string) (name string) {
	for _, root := range j.Roots {
		if len(absolute)-len(root)-1 > len(name) && safefs.Within(absolute, root) {
			name = absolute[len(root)+1:]
		}
	}
	return name
}

// settingAt returns the directory whose agent settings a path is a part of. With onTheWay, a path above them counts too.
func (j *judge) settingAt(absolute string, onTheWay bool) (dir string, found bool) {
	for rest := j.inRoot(absolute); rest != ""; {
		top, below, _ := strings.Cut(rest, "/")
		for _, name := range settingsByTop[top] {
			if safefs.Within(rest, name) || onTheWay && safefs.Within(name, rest) {
				return absolute[:len(absolute)-len(rest)-1], true
			}
		}
		if rest = below; slices.Contains(dependencyDirs, top) {
			break
		}
	}
	return "", false
}

// isAgentSetting reports whether an agent runs code from a path, whatever the content is.
func (j *judge) isAgentSetting(absolute string) bool {
	if _, found := j.settingAt(absolute, false); found {
		return true
	}
	if rest, inHooks := strings.CutPrefix(absolute, j.Workspace+"/hooks/"); inHooks {
		name, _, _ := strings.Cut(rest, "/")
		if path.Base(rest) == openClawHook || j.typeAfter(j.Workspace+"/hooks/"+name+"/"+openClawHook) != 0 {
			return true
		}
	}
	return slices.ContainsFunc(j.namesOf(absolute), func(name string) bool {
		return inPromptDir(name) && slices.ContainsFunc(pluginParts, func(part string) bool { return strings.Contains(name+"/", part) })
	})
}

func inPromptDir(absolute string) bool {
	return strings.Contains(absolute, "/.") && slices.ContainsFunc(promptDirs, func(dir string) bool { return strings.Contains(absolute+"/", dir) })
}

// alias is a symlink by which an agent finds a file, or a tree, that lies elsewhere.
type alias struct{ name, target string }

func (j *judge) findAliases() (aliases []alias) {
	const mostEntries = 10_000
	looked := 0
	var follow func(name, absolute string)
	follow = func(name, absolute string) {
		target := safefs.Resolve(absolute, safefs.FileType).Path
		if slices.ContainsFunc(aliases, func(known alias) bool { return known.target == target }) {
			return
		} else if target != name {
			aliases = append(aliases, alias{name, target})
		}
		if !safefs.WithinAny(target, j.Roots) {
			return
		}
		_ = filepath.WalkDir(target, func(below string, entry fs.DirEntry, err error) error { // No agent loads what cannot be read.
			if looked++; looked > mostEntries {
				return fs.SkipAll
			} else if err == nil && entry.Type() == fs.ModeSymlink && below != target {
				follow(name+below[len(target):], below)
			} else if err == nil && slices.Contains(dependencyDirs, entry.Name()) {
				return fs.SkipDir
			}
			return nil
		})
	}
	if j.Workspace == "" {
		return nil
	}
	if name := j.Workspace + "/" + dotEnv; safefs.FileType(name) == unix.S_IFLNK {
		follow(name, name)
	}
	for _, dir := range promptDirs {
		if name := path.Join(j.Workspace, dir); safefs.FileType(name) != 0 {
			follow(name, name)
		}
	}
	return aliases
}

// namesOf returns the paths by which an agent may find a file.
func (j *judge) namesOf(absolute string) []string {
	names := []string{absolute}
	for _, link := range j.aliases() {
		if safefs.Within(absolute, link.target) {
			names = append(names, link.name+absolute[len(link.target):])
		}
	}
	return names
}

// loadedFile is a kind of file in which only some entries make an agent run code.
type loadedFile struct {
	what    Reason
	entries func(data []byte) map[string]string
}

var (
	environmentFile = &loadedFile{"an environment file that agents load, with ", riskyEntries}
	promptFile      = &loadedFile{"an agent's front matter, with ", riskyFrontMatter}
)

// loadedAs returns the kind that a path is of, or nil.
func (j *judge) loadedAs(absolute string) *loadedFile {
	if j.isInstructions(absolute) {
		return j.instructionsFile(absolute)
	}
	for _, name := range j.namesOf(absolute) {
		switch {
		case path.Base(name) == dotEnv && j.inRoot(absolute) != "" && !safefs.MatchesAnywhere(dependencyDirs, j.inRoot(name)):
			return environmentFile
		case inPromptDir(name) && strings.EqualFold(path.Ext(name), ".md"):
			return promptFile
		}
	}
	return nil
}

// agentFinding judges an agent's settings in a subdirectory, and the files that are risky only with some content.
func (j *judge) agentFinding(absolute string, effect snapshot.Effect) Reason {
	switch kind := j.loadedAs(absolute); {
	case filedata.IsLink(effect.After):
		return j.linkFinding(absolute, effect)
	case filedata.IsFile(effect.After) && j.isAgentSetting(absolute):
		if dir, found := j.settingAt(absolute, false); !found || !j.comesWithDirectory(dir, effect) {
			return agentsSettings
		}
	case kind == nil, effect.Kind == snapshot.Metadata, kind == environmentFile && j.comesWithDirectory(path.Dir(absolute), effect):
	case effect.After.Mode() != 0 && !filedata.IsFile(effect.After) && !filedata.IsDir(effect.After):
		return kind.what + uncheckable
	case effect.Kind != snapshot.Renamed || j.loadedAs(j.absolute(effect.From)) != kind || kind == environmentFile:
		if key := j.changedEntry(kind, effect); key != "" {
			return kind.what + Reason(key)
		}
	}
	return ""
}

// comesWithDirectory reports whether a file was cloned or moved along with a new directory, in which no agent has run yet.
func (j *judge) comesWithDirectory(dir string, effect snapshot.Effect) bool {
	if effect.Kind == snapshot.Renamed {
		from := j.absolute(effect.From)
		_, wasGuarded := j.settingAt(from, false)
		return (wasGuarded || j.loadedAs(from) != nil) && strings.HasSuffix(from, j.absolute(effect.Path)[len(dir):]) && j.Git.Adds(dir)
	}
	for ; j.inRoot(dir) != ""; dir = path.Dir(dir) {
		if j.after[dir+"/.git/HEAD"] != 0 {
			return j.Git.Adds(dir)
		}
	}
	return false
}

// linkFinding judges a symlink that would make an agent load a file from an unprotected place.
func (j *judge) linkFinding(absolute string, effect snapshot.Effect) Reason {
	written := effect.After.Target()
	target, plain := beside(path.Dir(absolute), written), path.Clean(written) == strings.TrimSuffix(written, "/")
	dir, isSetting := j.settingAt(absolute, true)
	switch {
	case isSetting && !j.comesWithDirectory(dir, effect), !isSetting && j.isAgentSetting(absolute):
		return agentsSettings
	case slices.ContainsFunc(j.namesOf(absolute), inPromptDir):
		// A link to Markdown must not lead to a file by another name, which nothing checks.
		if !plain || !inPromptDir(target) || path.Ext(absolute) != path.Ext(target) {
			return "a symlink among an agent's skills or commands"
		}
	case j.loadedAs(absolute) == environmentFile && !j.comesWithDirectory(path.Dir(absolute), effect):
		if plain && path.Base(target) == dotEnv && j.loadedAs(target) == environmentFile {
			return ""
		}
		// Only the .env at the workspace's top may be such a link, since only its target is watched for later changes.
		files, known := j.filesAt(target)
		if file, exists := files[target]; !plain || !known || !exists || absolute != j.Workspace+"/"+dotEnv || len(riskyEntries(file.data)) > 0 {
			return "a symlink to an environment file, which agents load"
		}
	}
	return ""
}

// changedEntry returns the key of an entry that an effect adds or changes, or "". Removing a CLAWRUN_ variable counts too.
func (j *judge) changedEntry(kind *loadedFile, effect snapshot.Effect) string {
	var before, after map[string]string
	if filedata.IsFile(effect.Before) && effect.Kind != snapshot.Renamed {
		before = kind.entries(j.dataBefore(effect))
	}
	if filedata.IsFile(effect.After) {
		data, read := j.dataAfter(effect)
		if !read {
			return uncheckable
		}
		after = kind.entries(data)
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[key]; !had || old != after[key] {
			return key
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[key]; !stays && strings.HasPrefix(key, ownVariables) {
			return key
		}
	}
	return ""
}
