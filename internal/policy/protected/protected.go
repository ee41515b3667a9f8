// Package protected finds the changes that would take effect outside the sandbox later, such as
// a new git hook or an edit to an agent's settings. It reads files, and changes none.
package protected

import (
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/filedata"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// Scope is where a command ran. Its roots may or may not have the changes yet.
type Scope struct {
	Workspace, Home string
	Roots           []string
	// Settings are the paths of clawrun's own settings: the profile's files, and their directory.
	Settings []string
	// Memory has the patterns of the agent's own memory files.
	Memory []string
	// SearchPath is the caller's PATH.
	SearchPath string
	// Git knows the repositories around the changes. Without it, nothing counts as the user's.
	Git Provenance
	// Applied means that the roots have the changes already.
	Applied bool
}

// Provenance tells what the user already has. Paths are absolute. *snapshot.Provenance implements it.
type Provenance interface {
	Owns(file string, mode uint32, data []byte) bool
	OwnsAbsence(file string) bool
	NoteFile(file string, mode uint32, data []byte)
	Adds(absolute string) bool
	Restages(file string) bool
}

// Owner reports whether the user already has this content for a file.
type Owner func(absolute string, mode uint32, data []byte) bool

// Reason says why a file is protected, in words for the user. It is "" for a file that is not.
type Reason string

// Finding is a change to hold.
type Finding struct {
	Paths []string // Paths has the effect's path and, for a rename, the old path too.
	What  Reason
	// Whole means that the whole command must be held, since applying only the rest would leave git inconsistent.
	Whole bool
}

const (
	ownSettings    Reason = "clawrun's settings"
	agentsSettings Reason = "an agent's settings"
)

// startupFiles run at login. They matter only if the home directory, or a part of it, is writable.
var startupFiles = []string{
	".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshenv", ".zshrc", ".zprofile", ".zlogin",
	".xprofile", ".xinitrc", ".config/fish", ".config/autostart", ".config/systemd", ".config/environment.d", ".config/opencode",
	".config/husky", ".huskyrc", ".config/openclaw", ".openclaw/hooks",
}

type judge struct {
	Scope
	effects     func() []snapshot.Effect // effects leaves out node_modules and git objects.
	after       map[string]uint32        // after has the file type that each changed marker will have, or 0 if it goes.
	guarded     map[string]Reason        // guarded has the reason for each protected path.
	links       map[string]Reason        // links has the same for the symlinks that lead to a protected path.
	userConfigs []string
	hooksDir    string // hooksDir is where the workspace's repository has its hooks.
	aliases     func() []alias
	owns        Owner
}

func newJudge(scope Scope, effects iter.Seq[snapshot.Effect], owns Owner) *judge {
	j := &judge{Scope: scope, owns: owns, after: map[string]uint32{}, guarded: map[string]Reason{}, links: map[string]Reason{}}
	j.aliases = sync.OnceValue(j.findAliases)
	j.effects = sync.OnceValue(func() []snapshot.Effect { return j.withoutBulk(effects) })
	j.findGuarded()
	return j
}

// Review returns the effects that must wait for the user.
func Review(scope Scope, effects iter.Seq[snapshot.Effect]) []Finding {
	if scope.Git == nil {
		scope.Git = unknown{}
	}
	j := newJudge(scope, effects, scope.Git.Owns)
	for effect := range effects {
		if slices.Contains(markers, path.Base(effect.From)) {
			j.after[j.absolute(effect.From)] = 0
		}
		if slices.Contains(markers, path.Base(effect.Path)) {
			j.after[j.absolute(effect.Path)] = effect.After.Mode() & unix.S_IFMT
		}
	}
	var findings, stock []Finding
	for effect := range effects {
		if effect.Kind == snapshot.Metadata && effect.Before.Mode() == effect.After.Mode() {
			continue
		}
		what := j.finding(effect)
		if j.noteBefore(effect); what == "" || j.isUsersOwn(effect) {
			continue
		}
		found := Finding{Paths: []string{effect.Path}, What: what}
		if effect.From != "" {
			found.Paths = append(found.Paths, effect.From)
		}
		if j.isStock(effect) {
			stock = append(stock, found)
		} else {
			found.Whole = j.splitsCommand(effect)
			findings = append(findings, found)
		}
	}
	// Stock hooks are held along with any other hook or config, since a manager's hooks work only together and one may replace a held hook.
	if slices.ContainsFunc(findings, func(f Finding) bool {
		return f.What == aHook || f.What == calledByHook || j.isConfig(j.absolute(f.Paths[0]))
	}) {
		findings = append(findings, stock...)
	}
	return findings
}

// finding says what an effect changes that would take effect outside, or returns "".
func (j *judge) finding(effect snapshot.Effect) Reason {
	absolute := j.absolute(effect.Path)
	what := j.settingsFinding(absolute, effect)
	if effect.From != "" && what == "" {
		what = j.settingsFinding(j.absolute(effect.From), snapshot.Effect{})
	}
	if what == "" {
		what = j.gitFinding(absolute, effect)
	}
	if what == "" {
		what = j.agentFinding(absolute, effect)
	}
	if what == "" && effect.After.Mode() != 0 && !filedata.IsDir(effect.After) && j.isCalledByHook(absolute) {
		what = calledByHook
	}
	return what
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
	guard := func(dir string, what Reason, names ...string) {
		for _, name := range names {
			found := safefs.Resolve(path.Join(dir, name), fileType)
			j.guarded[found.Path] = what
			for _, link := range found.Links {
				j.links[link] = what
			}
		}
	}
	guard("/", ownSettings, j.Settings...)
	for _, root := range slices.Compact(append([]string{j.Workspace}, j.Roots...)) {
		if root != "" {
			guard(root, agentsSettings, agentSettings...)
		}
	}
	for _, dir := range filepath.SplitList(j.SearchPath) {
		if safefs.WithinAny(dir, j.Roots) && (!safefs.Within(dir, j.Workspace) || safefs.Within(j.Home, j.Workspace)) {
			guard("/", "a program on the user's PATH", dir)
		}
	}
	if j.Workspace != "" {
		var hooks []string
		j.hooksDir, hooks, j.userConfigs = namedByRepository(j.Workspace)
		guard("/", aHook, hooks...)
	}
	home := safefs.Resolve(j.Home, fileType).Path
	if slices.ContainsFunc(j.Roots, func(root string) bool { return safefs.Within(home, root) || strings.HasPrefix(root, home+"/.") }) {
		guard(home, agentsSettings, agentSettings...)
		guard(home, "a file that runs at login", startupFiles...)
	}
	for _, name := range []string{".gitconfig", ".config/git/config"} {
		j.userConfigs = append(j.userConfigs, safefs.Resolve(path.Join(home, name), fileType).Path)
	}
}

func (j *judge) settingsFinding(absolute string, effect snapshot.Effect) Reason {
	// Any directory can become a workspace, so a workspace's profile file is protected at every depth.
	if path.Base(absolute) == profiles.WorkspaceFile && !j.leavesWithWorktree(absolute, effect) {
		return ownSettings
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

// leavesWithWorktree reports whether a file is deleted along with the linked worktree at whose top it lies.
func (j *judge) leavesWithWorktree(absolute string, effect snapshot.Effect) bool {
	dir := path.Dir(absolute)
	fileType, changed := j.after[dir+"/.git"]
	return effect.Kind == snapshot.Deleted && changed && fileType == 0 && !slices.Contains(j.Roots, dir)
}
