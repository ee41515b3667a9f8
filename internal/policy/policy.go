// Package policy finds the changes that would run outside the sandbox later, without
// the user seeing them, and those that would lose their work.
package policy

import (
	"iter"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// Scope is where a command ran. Its roots may or may not have the changes yet.
type Scope struct {
	Workspace, Home string
	Roots           []string
	// Settings are clawrun's own: the profile's files, and their directory.
	Settings []string
	// SearchPath is the caller's PATH.
	SearchPath string
}

// Finding is a change to hold.
type Finding struct {
	Paths []string // as in an effect; two for a rename
	What  string
}

var (
	agentSettings = []string{
		".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".mcp.json",
		".codex/config.toml", ".codex/hooks.json", ".codex/hooks", ".codex/rules", ".codex/.env",
		".gemini/settings.json", ".gemini/.env", ".gemini/hooks", ".gemini/extensions", ".gemini/policies",
		"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc", ".opencode/package.json",
		".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools",
		".aider.conf.yml", ".openclaw/extensions", ".cursor/mcp.json", ".cursor/hooks.json", ".cursor/cli.json", ".vscode/mcp.json",
	}
	// These matter only where home, or a part of it, was named as writable.
	startupFiles = []string{
		".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshenv", ".zshrc", ".zprofile", ".zlogin",
		".xprofile", ".xinitrc", ".config/fish", ".config/autostart", ".config/systemd", ".config/environment.d", ".config/opencode",
	}
)

type judge struct {
	Scope
	after       map[string]uint32 // the type that each changed sign of a git directory will have
	guarded     map[string]string // what each is
	links       map[string]string // the symlinks on the way to those
	userConfigs []string
}

func newJudge(scope Scope) *judge {
	j := &judge{Scope: scope, after: map[string]uint32{}, guarded: map[string]string{}, links: map[string]string{}}
	j.findGuarded()
	return j
}

// Review returns the effects that must wait for the user.
func Review(scope Scope, effects iter.Seq[snapshot.Effect]) []Finding {
	j := newJudge(scope)
	for effect := range effects {
		if slices.Contains(gitDirSigns, path.Base(effect.From)) {
			j.after[j.absolute(effect.From)] = 0
		}
		if slices.Contains(gitDirSigns, path.Base(effect.Path)) {
			j.after[j.absolute(effect.Path)] = effect.After.Mode() & unix.S_IFMT
		}
	}
	var findings []Finding
	for effect := range effects {
		if effect.Kind == snapshot.Metadata && effect.Before.Mode() == effect.After.Mode() {
			continue
		}
		paths := []string{effect.Path}
		what := j.settingsFinding(j.absolute(effect.Path), effect)
		if effect.From != "" {
			if paths = append(paths, effect.From); what == "" {
				what = j.settingsFinding(j.absolute(effect.From), snapshot.Effect{})
			}
		}
		if what == "" {
			what = j.gitFinding(j.absolute(effect.Path), effect)
		}
		if what != "" {
			findings = append(findings, Finding{paths, what})
		}
	}
	return findings
}

func (j *judge) absolute(name string) string {
	return snapshot.Operation{Workspace: j.Workspace}.Absolute(name)
}

func (j *judge) typeAfter(absolute string) uint32 {
	if fileType, changed := j.after[absolute]; changed {
		return fileType
	}
	return safefs.FileType(absolute)
}

func (j *judge) findGuarded() {
	types := map[string]uint32{}
	fileType := func(absolute string) uint32 {
		if _, known := types[absolute]; !known {
			types[absolute] = safefs.FileType(absolute)
		}
		return types[absolute]
	}
	guard := func(dir, what string, names ...string) {
		for _, name := range names {
			found := safefs.Resolve(path.Join(dir, name), fileType)
			j.guarded[found.Path] = what
			for _, link := range found.Links {
				j.links[link] = what
			}
		}
	}
	guard("/", "clawrun's settings", j.Settings...)
	for _, root := range slices.Compact(append([]string{j.Workspace}, j.Roots...)) {
		if root != "" {
			guard(root, "an agent's settings", agentSettings...)
		}
	}
	for _, dir := range filepath.SplitList(j.SearchPath) {
		if safefs.WithinAny(dir, j.Roots) && (!safefs.Within(dir, j.Workspace) || safefs.Within(j.Home, j.Workspace)) {
			guard("/", "a program on the user's PATH", dir)
		}
	}
	if j.Workspace != "" {
		hooks, includes := namedByRepository(j.Workspace)
		guard("/", aHook, hooks...)
		j.userConfigs = includes
	}
	home := safefs.Resolve(j.Home, fileType).Path
	if slices.ContainsFunc(j.Roots, func(root string) bool { return safefs.Within(home, root) || safefs.Within(root, home+"/.config") }) {
		guard(home, "an agent's settings", agentSettings...)
		guard(home, "a file that runs at login", startupFiles...)
	}
	for _, name := range []string{".gitconfig", ".config/git/config"} {
		j.userConfigs = append(j.userConfigs, safefs.Resolve(path.Join(home, name), fileType).Path)
	}
}

func (j *judge) settingsFinding(absolute string, effect snapshot.Effect) string {
	// Any directory can become a workspace, so its file counts at every depth.
	if path.Base(absolute) == profiles.WorkspaceFile {
		return "clawrun's settings"
	}
	if what := j.links[absolute]; what != "" && (what != aHook || effect.After.Mode() != 0) {
		return what
	}
	if effect.After.Mode()&unix.S_IFMT == unix.S_IFLNK {
		for guarded, what := range j.guarded {
			if safefs.Within(guarded, absolute) {
				return what
			}
		}
	}
	for dir := absolute; dir != "/"; dir = path.Dir(dir) {
		if what := j.guarded[dir]; what != "" && (what != aHook || effect.After.Mode() != 0 && effect.After.Mode()&unix.S_IFMT != unix.S_IFDIR) {
			return what
		}
	}
	return ""
}
