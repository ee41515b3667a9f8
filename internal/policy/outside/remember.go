package outside

import (
	"iter"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot"
)

// Change is one changed path in home. Moved means that it is either end of a rename.
type Change struct {
	Path  string
	Moved bool
}

// ChangesIn returns the effects that lie in home and outside the workspace.
func ChangesIn(home string, effects iter.Seq[snapshot.Effect]) (changes []Change) {
	for effect := range effects {
		for _, name := range []string{effect.Path, effect.From} {
			if path.IsAbs(name) && safefs.Within(name, home) {
				changes = append(changes, Change{Path: name, Moved: effect.From != ""})
			}
		}
	}
	return changes
}

func isDir(absolute string) bool { return safefs.FileType(absolute) == unix.S_IFDIR }

// Projects returns the new directories that changes would make as places to work in: repositories, worktrees, and
// any directly in home or beside the workspace. One into which the user's files are moved is not new work. Call it before they are applied.
func Projects(changes []Change, home, workspace string) (dirs []string) {
	isProject, tops := map[string]bool{}, map[string]string{}
	var filled []string
	for _, change := range changes {
		parent := path.Dir(change.Path)
		if _, known := tops[parent]; !known {
			tops[parent] = safefs.Resolve(parent, safefs.FileType).Missing
		}
		top := tops[parent]
		if top == "" && safefs.FileType(change.Path) == 0 {
			top = change.Path
		}
		switch {
		case top == "":
		case change.Moved:
			filled = append(filled, top)
		case path.Dir(top) == home, path.Dir(top) == path.Dir(workspace):
			isProject[top] = true
		default:
			for dir := change.Path; dir != top && safefs.Within(dir, top); dir = path.Dir(dir) {
				if path.Base(dir) == ".git" {
					isProject[path.Dir(dir)] = true
				}
			}
		}
	}
	filled = slices.Compact(filled)
	maps.DeleteFunc(isProject, func(dir string, _ bool) bool { return safefs.WithinAny(dir, filled) })
	return outermost(slices.Collect(maps.Keys(isProject)))
}

// Narrowest returns the deepest existing directories in which the changes, once applied, could be made again,
// and the changed paths that only home itself holds.
func Narrowest(changes []Change, home string) (dirs, left []string) {
	found := map[string]bool{}
	for _, change := range changes {
		dir := path.Dir(change.Path)
		if dir == home || change.Path == home {
			dir = change.Path
		}
		for !found[dir] && dir != home && !isDir(dir) {
			dir = path.Dir(dir)
		}
		if dir == home {
			left = append(left, change.Path)
		} else {
			found[dir] = true
		}
	}
	return outermost(slices.Collect(maps.Keys(found))), left
}

func outermost(dirs []string) (tops []string) {
	slices.Sort(dirs)
	for _, dir := range dirs {
		if !safefs.WithinAny(dir, tops) {
			tops = append(tops, dir)
		}
	}
	return tops
}
