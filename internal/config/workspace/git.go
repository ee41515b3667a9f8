package workspace

import (
	"cmp"
	"path/filepath"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitconfig"
)

// follow returns the directory that a line of text names, with a relative path taken from dir.
func follow(dir, line string) string {
	if line = strings.TrimRight(line, "\r\n"); line == "" {
		return ""
	}
	if !filepath.IsAbs(line) {
		line = dir + "/" + line
	}
	target, _ := filepath.EvalSymlinks(line)
	return target
}

func readText(path string) string { return string(gitconfig.ReadSmall(path)) }

// LinkedGitDir returns the git directory of a linked worktree or a submodule, or
// "". That directory must name the workspace too: a .git file alone could point anywhere.
func LinkedGitDir(workspace string) string {
	pointer, found := strings.CutPrefix(readText(workspace+"/.git"), "gitdir: ")
	if !found {
		return ""
	}
	own := follow(workspace, pointer)
	if own == "" {
		return ""
	}
	if follow(own, readText(own+"/gitdir")) == workspace+"/.git" {
		if common := follow(own, readText(own+"/commondir")); common == filepath.Dir(filepath.Dir(own)) {
			return common
		}
	}
	// A sparse checkout moves core.worktree to config.worktree.
	for _, setting := range append(gitconfig.Read(own+"/config"), gitconfig.Read(own+"/config.worktree")...) {
		if setting.Key() == "core.worktree" && follow(own, setting.Value) == workspace {
			return own
		}
	}
	return ""
}

// Worktrees returns where the linked worktrees of the workspace's repository are.
func Worktrees(workspace string) (tops []string) {
	dir := cmp.Or(LinkedGitDir(workspace), workspace+"/.git") + "/worktrees"
	listing, err := safefs.Peek(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = listing.Close() }()
	names, _ := listing.Readdirnames(-1)
	for _, name := range names {
		if pointer := follow(dir+"/"+name, readText(dir+"/"+name+"/gitdir")); pointer != "" {
			tops = append(tops, filepath.Dir(pointer))
		}
	}
	return tops
}

// GitIndex returns where the index of the workspace's own repository would be.
func GitIndex(workspace string) string {
	if pointer, found := strings.CutPrefix(readText(workspace+"/.git"), "gitdir: "); found {
		return follow(workspace, pointer) + "/index"
	}
	return workspace + "/.git/index"
}

// Remotes returns the URLs of the workspace's git remotes.
func Remotes(workspace string) []string {
	dir := LinkedGitDir(workspace)
	if dir == "" {
		dir = workspace + "/.git"
	}
	var urls []string
	for _, setting := range gitconfig.Read(dir + "/config") {
		if setting.Section == "remote" && (setting.Name == "url" || setting.Name == "pushurl") {
			urls = append(urls, setting.Value)
		}
	}
	return urls
}
