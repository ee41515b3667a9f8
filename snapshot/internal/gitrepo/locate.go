package gitrepo

import (
	"path"
	"strings"
)

// Locator finds the git directories that paths lie in, whatever those are called.
type Locator struct {
	exists func(name string) bool
	dirs   map[string]string // the innermost git directory at or above each directory, or ""
}

// NewLocator takes a test for the paths that are there, which may be absolute or relative.
func NewLocator(exists func(name string) bool) *Locator { return &Locator{exists, map[string]string{}} }

// Split returns the innermost git directory above a path, and the rest of the path.
// The directory of a linked worktree counts as part of its repository's.
func (l *Locator) Split(name string) (gitDir, rest string, inside bool) {
	if gitDir = l.around(path.Dir(name)); gitDir == "" || gitDir == name {
		return "", "", false
	}
	return gitDir, strings.TrimPrefix(name, gitDir+"/"), true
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
	l.dirs[dir] = found
	return found
}
