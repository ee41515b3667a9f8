package protected

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/config/workspace"
	"clawrun/internal/format/gitconfig"
	"clawrun/snapshot"
)

const aHook Reason = "a git hook"

var configNames = []string{"config", "config.worktree"}

// markers are the names whose presence makes a directory a repository, a worktree or an OpenClaw hook.
var markers = []string{"HEAD", "objects", "refs", "commondir", ".git", openClawHook}

// namedByRepository returns where a workspace's repository has its hooks, and the
// hooks and settings that lie outside its git directory.
func namedByRepository(top string) (hooksDir string, hooks, includes []string) {
	dir := commonDir(top)
	hooksDir = dir + "/hooks"
	for _, setting := range gitconfig.Read(dir + "/config") {
		switch setting.Section + "." + setting.Name {
		case "core.hookspath":
			if hooksDir = beside(top, setting.Value); hooksDir != top && !inDotGit(setting.Value) {
				hooks = append(hooks, hooksHome(top, hooksDir))
			}
		case "include.path", "includeif.path":
			includes = append(includes, beside(dir, setting.Value))
		}
	}
	for _, entry := range hooksIn(dir) {
		if entry.Type() == os.ModeSymlink {
			hooks = append(hooks, dir+"/hooks/"+entry.Name())
		}
	}
	return hooksDir, hooks, includes
}

// commonDir returns the git directory that has the hooks and the config of a workspace's repository.
func commonDir(top string) string { return cmp.Or(workspace.LinkedGitDir(top), top+"/.git") }

func hooksIn(gitDir string) []os.DirEntry {
	dir, err := safefs.Peek(gitDir + "/hooks")
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	entries, _ := dir.ReadDir(-1)
	return entries
}

func inDotGit(absolute string) bool { return strings.Contains(absolute+"/", "/.git/") }

// isGitDir errs towards yes: git takes any directory with a HEAD for a bare
// repository once the rest is there, and the rest can come in a later command.
func (j *judge) isGitDir(dir string) bool {
	if path.Base(dir) == ".git" {
		return true
	}
	// A reflog has a HEAD too, and a branch may be called config or hooks.
	_, inside, _ := strings.Cut(dir, "/.git/")
	if strings.HasPrefix(inside+"/", "refs/") || strings.HasPrefix(inside+"/", "logs/") {
		return j.typeAfter(dir+"/objects") != 0 && j.typeAfter(dir+"/refs") != 0 || j.typeAfter(dir+"/commondir") != 0
	}
	head := j.typeAfter(dir + "/HEAD")
	return inside != "" || head == unix.S_IFREG || head == unix.S_IFLNK
}

// gitFinding says why a change to a repository would take effect outside, or returns "".
func (j *judge) gitFinding(absolute string, effect snapshot.Effect) Reason {
	dir, name := path.Dir(absolute), path.Base(absolute)
	fileType := effect.After.Mode() & unix.S_IFMT
	switch {
	case fileType == 0, fileType == unix.S_IFDIR, j.onlyMoved(absolute, effect):
		return ""
	case j.isHook(absolute):
		return aHook
	case fileType == unix.S_IFLNK && (inDotGit(absolute) && !strings.Contains(absolute, "/.git/annex/") ||
		(name == "hooks" || name == "commondir" || slices.Contains(configNames, name)) && j.isGitDir(dir)):
		return "a symlink in a git directory"
	case effect.Kind == snapshot.Metadata:
		return ""
	case name == ".git":
		if target, isPointer := bytes.CutPrefix(content(effect.After), []byte("gitdir: ")); isPointer && !j.isWatchedGitDir(dir, target) {
			return "a pointer to another git directory"
		}
	case name == "commondir" && j.isGitDir(dir):
		if !j.isWatchedGitDir(dir, content(effect.After)) {
			return "a pointer to another git directory"
		}
	case j.isConfig(absolute):
		before := content(effect.Before)
		if effect.Kind == snapshot.Renamed {
			before = nil
		}
		if key := newProgram(before, content(effect.After), dir, j.Roots); key != "" {
			return "git config with " + Reason(key)
		}
	case name == "HEAD" && !inDotGit(absolute) && effect.Kind != snapshot.Modified && j.hadPrograms(dir):
		return "which makes a git directory of one with hooks or programs"
	}
	return ""
}

func (j *judge) isConfig(absolute string) bool {
	return slices.Contains(configNames, path.Base(absolute)) && j.isGitDir(path.Dir(absolute)) || slices.Contains(j.userConfigs, absolute)
}

// onlyMoved reports whether an entry came along with its whole repository.
func (j *judge) onlyMoved(absolute string, effect snapshot.Effect) bool {
	_, was, wasInside := strings.Cut(j.absolute(effect.From), "/.git/")
	_, is, _ := strings.Cut(absolute, "/.git/")
	return effect.Kind == snapshot.Renamed && wasInside && was == is && effect.Before.Mode() == effect.After.Mode() &&
		effect.After.Mode()&unix.S_IFMT == unix.S_IFREG
}

func (j *judge) isHook(absolute string) bool {
	if !strings.Contains(absolute, "/hooks/") || strings.HasSuffix(absolute, ".sample") {
		return false
	}
	for dir := path.Dir(absolute); dir != "/"; dir = path.Dir(dir) {
		if path.Base(dir) == "hooks" && j.isGitDir(path.Dir(dir)) {
			return true
		}
	}
	return false
}

// isWatchedGitDir reports whether a pointer in dir leads into a .git that lies beside or
// above it, or that is a root or at the top of one. A command cannot redirect such a path with a symlink.
func (j *judge) isWatchedGitDir(dir string, pointer []byte) bool {
	written := strings.TrimRight(string(pointer), "\r\n")
	if written != path.Clean(written) || strings.ContainsAny(written, "\n\x00") {
		return false
	}
	target := beside(dir, written)
	owner, _, found := strings.Cut(target+"/", "/.git/")
	return safefs.WithinAny(target, j.Roots) && (found && (safefs.Within(dir, owner) || slices.Contains(j.Roots, owner) || slices.Contains(j.Roots, owner+"/.git")) ||
		safefs.Within(dir, target) && path.Base(path.Dir(dir)) == "worktrees")
}

// hadPrograms reports whether earlier commands left hooks in a directory, or a git config that runs programs.
func (j *judge) hadPrograms(dir string) bool {
	return slices.ContainsFunc(hooksIn(dir), func(hook os.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") }) ||
		safefs.FileType(dir+"/commondir") != 0 || safefs.FileType(dir+"/hooks") == unix.S_IFLNK ||
		slices.ContainsFunc(configNames, func(name string) bool {
			return safefs.FileType(dir+"/"+name) == unix.S_IFLNK || newProgram(nil, gitconfig.ReadSmall(dir+"/"+name), dir, j.Roots) != ""
		})
}

// content returns a NUL, which no check passes, for a file that cannot be read whole.
func content(version snapshot.Version) []byte {
	if version.Mode()&unix.S_IFMT != unix.S_IFREG {
		return nil
	}
	var text bytes.Buffer
	if version.Size() >= gitconfig.Largest || version.Copy(&text) != nil { // The store does not save a moved file's content.
		return []byte("gitdir: \x00")
	}
	return text.Bytes()
}
