// Package rebuildable tells the files that a tool makes again from those that hold someone's work.
package rebuildable

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

// Set is the paths that match a list of patterns, except those that git tracks. Its zero value is empty.
type Set struct {
	// Patterns are relative, and match at any depth.
	Patterns []string
	// Tracks takes an absolute path. It is asked only about paths that match.
	Tracks func(absolute string) bool
}

// Has reports whether a path, which is relative to root, is a cache.
func (s Set) Has(root, name string) bool {
	return safefs.MatchesAnywhere(s.Patterns, name) && !isGits(root, name) && (s.Tracks == nil || !s.Tracks(path.Join(root, name)))
}

// isGits reports whether a path lies in a git directory, where a branch may well be called build.
func isGits(root, name string) bool {
	return strings.Contains(root, "/.git/") || strings.Contains(path.Base(root)+"/"+name, ".git/")
}

var (
	treeNames = []string{"node_modules", "bower_components", ".venv", "venv"}
	// installerNames are the entries of node_modules that start with a dot, and yet belong to a package manager.
	installerNames = []string{".bin", ".package-lock.json", ".pnpm", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", ".store", ".bun", ".deno"}
)

// PackageTree returns the outermost directory of installed packages, such as node_modules, that a relative path is or lies in.
// It returns "" for any other path, and for what tools merely keep in such a tree, such as node_modules/.vite and __pycache__.
func PackageTree(name string) string {
	root, end, parent := "", -1, ""
	for part := range strings.SplitSeq(name, "/") {
		end += 1 + len(part)
		switch {
		case part == "__pycache__", part == ".cache", parent == "node_modules" && strings.HasPrefix(part, ".") && !slices.Contains(installerNames, part):
			return ""
		case root == "" && slices.Contains(treeNames, part):
			root = name[:end]
		}
		parent = part
	}
	return root
}
