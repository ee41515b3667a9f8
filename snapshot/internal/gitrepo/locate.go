package gitrepo

import (
	"path"
	"regexp"
	"strings"

	"clawrun/internal/base/memo"
)

// gitsOwn matches the names that git uses at the top of its directory.
var gitsOwn = regexp.MustCompile(`^([A-Z_]*(HEAD|MSG)|(AUTO_)?MERGE(_[A-Z]+)?|BISECT_[A-Z_]+|objects|refs|reftable|logs|worktrees|modules|hooks|info|branches|` +
	`packed-refs|index|sharedindex|shallow|config|description|gc|rr-cache|sequencer|rebase-merge|rebase-apply)(\.[a-z0-9]+)?$`)

// Locator finds the git directories that paths lie in, whatever those are called.
type Locator struct {
	exists func(name string) bool
	dirs   map[string]string // This maps each directory to the innermost git directory at or above it, or to "".
}

// NewLocator returns a locator that asks a function whether a path exists. Paths may be absolute or relative.
func NewLocator(exists func(name string) bool) *Locator { return &Locator{exists, map[string]string{}} }

// Split returns the innermost git directory above a path, and the rest of the path.
// The directory of a linked worktree counts as part of its repository's.
func (l *Locator) Split(name string) (gitDir, rest string, inside bool) {
	for inner := name; path.Dir(inner) != inner; inner = gitDir {
		if gitDir = l.around(path.Dir(inner)); gitDir == "" {
			break
		}
		// People keep work trees and other files in a bare repository's directory.
		rest = strings.TrimPrefix(name, gitDir+"/")
		if top, _, _ := strings.Cut(rest, "/"); path.Base(gitDir) == ".git" || gitsOwn.MatchString(top) {
			return gitDir, rest, true
		}
	}
	return "", "", false
}

func (l *Locator) around(dir string) string {
	found, known := l.dirs[dir]
	switch {
	case known:
	case path.Base(dir) == ".git", l.exists(path.Join(dir, "HEAD")) && l.exists(path.Join(dir, "objects")) && l.exists(path.Join(dir, "refs")):
		found = dir
	case path.Dir(dir) != dir:
		found = l.around(path.Dir(dir))
	}
	if !known {
		memo.Put(l.dirs, dir, found)
	}
	return found
}
