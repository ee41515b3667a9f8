package overlay

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/rebuildable"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// pnpmRecord has the time of the install in it, so it differs even between two that are the same.
const pnpmRecord = ".modules.yaml"

// mixedTrees returns the package trees that the command and someone else changed in different ways.
// Where the command's changes are all there already, the tree stays whole as the other install left it.
func (r *Result) mixedTrees(during func(tree.Time) bool, lower *safefs.Cursor) (conflicts []tree.Conflict) {
	l, changes := r.layer, r.Changes
	for i := 0; i < len(changes); i++ {
		top := changes[i]
		if !top.Before.IsDir() && !top.After.IsDir() || rebuildable.PackageTree(top.Path) != top.Path {
			continue
		}
		inside := changes[i:tree.Subtree(changes, i)]
		i += len(inside) - 1
		if tree.Any(inside[1:], changesPackage) && (r.lostPackage(top.Path) || l.othersInstalled(inside, during, lower)) && !l.isDisposable(top.Path) && l.isCache(top.Path) {
			conflicts = append(conflicts, tree.Conflict{Path: top.Path, Reason: tree.ReasonMixed})
		}
	}
	return conflicts
}

func inPackage(name string) bool {
	root := rebuildable.PackageTree(name)
	return root != "" && root != name
}

func changesPackage(change tree.Change) bool {
	return !change.KeepsDir() && (!change.Before.Equivalent(change.After) || change.Before.Torn) && path.Base(change.Path) != pnpmRecord && inPackage(change.Path)
}

// othersInstalled reports whether someone else has changed packages in a tree. It takes the command's changes to that tree.
// Those in pages need no look, since nobody has touched their entries.
func (l *Layer) othersInstalled(changes []tree.Change, during func(tree.Time) bool, lower *safefs.Cursor) bool {
	root := changes[0].Path
	if l.anyLanded(func(name string) bool { return tree.Below(name, root) && inPackage(name) }) {
		return true
	}
	for i, change := range changes {
		switch before := change.Before; {
		case before == nil:
		case !before.IsDir():
			if l.isNewer(change.Path, before, during, lower) {
				return true
			}
		case (i == 0 || during(before.Seen.Ctime)) && l.holdsNewer(change.Path, during, lower):
			return true
		}
	}
	return false
}

// lostPackage reports whether the command would bring back a part of a package tree that someone else has removed.
func (r *Result) lostPackage(root string) bool {
	return slices.ContainsFunc(r.Conflicts, func(c tree.Conflict) bool {
		return c.Reason == tree.ReasonDeleted && rebuildable.PackageTree(c.Path) == root
	})
}

func (l *Layer) holdsNewer(dirName string, during func(tree.Time) bool, lower *safefs.Cursor) bool {
	dir, err := l.Lower.OpenDir(dirName)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Names() // Applying reports a directory that cannot be read.
	return slices.ContainsFunc(names, func(name string) bool {
		entry, _ := l.Owners.Describe(dir, name)
		return entry != nil && l.isNewer(path.Join(dirName, name), entry, during, lower)
	})
}

// isNewer reports whether someone else wrote or made a part of a package. A change time alone does not show
// that, since it also moves when pnpm or uv links the file into another project, or Python adds a __pycache__.
func (l *Layer) isNewer(name string, entry *tree.Entry, during func(tree.Time) bool, lower *safefs.Cursor) bool {
	switch {
	case !during(entry.Seen.Ctime) || l.ours[name] == entry.Seen || !inPackage(name):
		return false
	case !entry.IsDir():
		return during(entry.Mtime)
	case l.ours[name].Inode == entry.Seen.Inode:
		return false
	}
	dir, err := lower.Open(name, unix.S_IFDIR)
	if err != nil {
		return false
	}
	defer dir.Close()
	return tree.BornAfter(dir, l.Start)
}
