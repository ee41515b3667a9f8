package reconcile

import (
	"cmp"
	"slices"

	"clawrun/internal/base/rebuildable"
	"clawrun/snapshot/internal/tree"
)

// ReasonInstalled is why a tree of packages is left as it is.
const ReasonInstalled = "has had its packages changed since"

// Caches is the rebuildable paths of one change set.
type Caches struct {
	isRebuildable func(name string) bool
	// moves has both halves of each rename pair, in order.
	moves []tree.Change
	// whole has the trees of packages that the set makes or removes.
	whole map[string]bool
}

// Expend lets the changes that are added next overwrite later ones to rebuildable paths. In a tree
// of packages that holds only if they make or remove all of it, and nothing of a later install then stays.
func (d *Draft) Expend(changes []tree.Change, isRebuildable func(name string) bool) Caches {
	c := Caches{isRebuildable: isRebuildable, whole: map[string]bool{}}
	for _, change := range changes {
		if change.RenamePair != "" {
			c.moves = append(c.moves, tree.Change{Path: change.Path, RenamePair: change.RenamePair})
		}
		if change.Before.IsDir() != change.After.IsDir() && rebuildable.PackageTree(change.Path) == change.Path {
			c.whole[change.Path] = true
		}
	}
	d.Expendable, d.Surplus = c.isExpendable, nil
	if len(c.whole) > 0 {
		d.Surplus = func(name string) bool { return c.whole[rebuildable.PackageTree(name)] && c.has(name) }
	}
	return c
}

func (c Caches) isExpendable(name string) bool {
	packages := rebuildable.PackageTree(name)
	return (packages == "" || c.whole[packages]) && c.has(name)
}

// has is false for a file that was moved in from elsewhere, or out, since it is someone's work under its other name.
func (c Caches) has(name string) bool {
	if !c.isRebuildable(name) {
		return false
	}
	at, _ := slices.BinarySearchFunc(c.moves, name, func(move tree.Change, name string) int { return tree.Compare(move.Path, name) })
	for ; at < len(c.moves) && (c.moves[at].Path == name || tree.Below(c.moves[at].Path, name)); at++ {
		if !c.isRebuildable(c.moves[at].RenamePair) {
			return false
		}
	}
	return true
}

// Unit returns what to leave as it is, to get past a conflict at a path: that path, or its
// tree of packages. It returns "" if that is not rebuildable.
func (c Caches) Unit(name string) string {
	if unit := cmp.Or(rebuildable.PackageTree(name), name); c.has(name) && c.has(unit) {
		return unit
	}
	return ""
}
