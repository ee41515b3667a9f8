package apply

import (
	"slices"

	"clawrun/snapshot/internal/tree"
)

// donated returns a function that tells whether the subtree at a change's index can be moved out of the donor.
//
// The donor holds a copy of a renamed file, which must keep its inode, so a subtree with
// one is built. So is any that shares an inode with what is built, or the names would part.
func (r *run) donated() func(index int) bool {
	if r.Donor == nil || !hasRenames(r.Changes) {
		return func(int) bool { return r.Donor != nil }
	}
	subtrees := map[int][]tree.Change{}
	for i := 0; i < len(r.Changes); {
		if r.Changes[i].InPlace() {
			i++
			continue
		}
		subtree := r.Changes[i:tree.Subtree(r.Changes, i)]
		if subtree[0].After != nil && !subtree[0].Overwrite && !slices.ContainsFunc(subtree, mustBeBuilt) {
			subtrees[i] = subtree
		}
		i += len(subtree)
	}
	// Taking a subtree out can part more names. A chain of that is rare, so it is not followed far.
	const mostRounds = 4
	for round := 1; dropParted(subtrees); round++ {
		if round == mostRounds {
			clear(subtrees)
		}
	}
	return func(index int) bool { return subtrees[index] != nil }
}

func mustBeBuilt(c tree.Change) bool {
	return linkSource(c) != "" || c.Rest != nil || c.After != nil && c.After.Foreign
}

// dropParted takes out the subtrees that have a file whose names are not all among them, and reports whether there were any.
func dropParted(subtrees map[int][]tree.Change) (dropped bool) {
	names := map[tree.Inode]uint64{}
	isLinked := func(c tree.Change) bool { return c.After != nil && c.After.Shared != nil }
	for _, subtree := range subtrees {
		for _, c := range subtree {
			if isLinked(c) {
				names[*c.After.Shared]++
			}
		}
	}
	for i, subtree := range subtrees {
		if slices.ContainsFunc(subtree, func(c tree.Change) bool { return isLinked(c) && names[*c.After.Shared] != c.After.Shared.Links }) {
			delete(subtrees, i)
			dropped = true
		}
	}
	return dropped
}
