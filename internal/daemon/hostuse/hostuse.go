// Package hostuse finds what on the host still depends on a path. A confined tool cannot
// see the host's processes, sockets or scratch directories, so it takes their files for stale.
package hostuse

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// Only this much of a lock or PID file is read, since the PID stands at its start.
const mostRead = 4096

// Use is what depends on a path. The zero value is nothing.
type Use struct {
	// Reason continues a sentence that starts with the path.
	Reason string
	// Record is the file content that names the process. If a command wrote it, the PID belongs to the task, not to the host.
	Record string
}

// MayBeUsed reports, from the name and the type alone, whether Find is worth calling.
func MayBeUsed(absolute string, fileType uint32) bool {
	return fileType == unix.S_IFSOCK || fileType != unix.S_IFDIR && (NamesProcess(absolute) || worktreeOf(absolute) != "")
}

// Find returns what depends on the entry at an absolute path. roots are what the command can change.
func Find(absolute string, roots []string) Use {
	var stat unix.Stat_t
	if unix.Lstat(absolute, &stat) != nil || !MayBeUsed(absolute, stat.Mode&unix.S_IFMT) {
		return Use{}
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
		return socketUse(absolute)
	}
	if admin := worktreeOf(absolute); admin != "" {
		return worktreeUse(admin, roots)
	}
	return processUse(absolute, &stat)
}

func readStart(absolute string) string {
	if target, err := os.Readlink(absolute); err == nil {
		return target
	} else if safefs.FileType(absolute) != unix.S_IFREG {
		return ""
	}
	file, err := safefs.Peek(absolute)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, mostRead))
	return string(start)
}

// worktreeOf returns git's directory for a linked worktree, if that cannot do without the path.
func worktreeOf(absolute string) string {
	if !slices.Contains([]string{"gitdir", "commondir", "HEAD", "index"}, path.Base(absolute)) || path.Base(path.Dir(path.Dir(absolute))) != "worktrees" {
		return ""
	}
	return path.Dir(absolute)
}

// IsWorktreeFile reports whether a path is one that git replaces in ordinary work, so that only its removal harms.
func IsWorktreeFile(absolute string) bool { return worktreeOf(absolute) != "" }

func worktreeUse(admin string, roots []string) Use {
	link := strings.TrimRight(readStart(admin+"/gitdir"), "\r\n")
	if !path.IsAbs(link) {
		link = path.Join(admin, link)
	}
	if !strings.HasSuffix(link, "/.git") || safefs.WithinAny(link, roots) || safefs.FileType(link) == 0 {
		return Use{}
	}
	return Use{Reason: "belongs to the git worktree " + display.Word(path.Dir(link)) + ", which still exists out of a command's reach; the user can remove that with `git worktree remove`, outside clawrun"}
}
