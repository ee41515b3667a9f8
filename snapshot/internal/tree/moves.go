package tree

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Subtree returns the index after change i and those below it.
func Subtree(changes []Change, i int) int {
	end := i + 1
	for end < len(changes) && Below(changes[end].Path, changes[i].Path) {
		end++
	}
	return end
}

// Compare puts paths in the order of a change set.
func Compare(a, b string) int {
	if a == Root {
		a = ""
	}
	if b == Root {
		b = ""
	}
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// comingsAndGoings returns where the subtrees start that only come or only go.
// Apply brings the first in before it takes the second out, so at every moment,
// in either direction, a moved file has one of its two names.
func comingsAndGoings(changes []Change) (coming, going []int) {
	for i := 0; i < len(changes); {
		switch change := changes[i]; {
		case change.KeepsDir():
			i++
			continue
		case strings.Contains("/"+change.Path, "/objects/"): // Git's objects are applied in an order of their own.
		case change.Before == nil:
			coming = append(coming, i)
		case change.After == nil:
			going = append(going, i)
		}
		i = Subtree(changes, i)
	}
	return coming, going
}

// MayHaveMoved returns a test that passes every entry, other than a directory, whose
// time both comes and goes. It keeps the indexes of a huge change set small.
func MayHaveMoved(changes []Change) func(*Entry) bool {
	size := uint64(len(changes))*8 + 1
	const comes, goes = 1, 2
	seen := make([]byte, size)
	place := func(entry *Entry) *byte { return &seen[uint64(entry.Mtime.Sec*1e9+entry.Mtime.Nsec)%size] }
	for _, change := range changes {
		if change.Before == nil && !change.After.IsDir() {
			*place(change.After) |= comes
		} else if change.After == nil && !change.Before.IsDir() {
			*place(change.Before) |= goes
		}
	}
	return func(entry *Entry) bool { return !entry.IsDir() && *place(entry) == comes|goes }
}

// PairMoves makes rename pairs of the files that go and come again unchanged. hash
// fills in the content of the candidates. A set with pages must come from PageInMoves.
func PairMoves(changes []Change, hash func(candidates []Change) error) error {
	coming, going := comingsAndGoings(changes)
	if len(coming) == 0 || len(going) == 0 {
		return nil
	}
	mayHaveMoved := MayHaveMoved(changes)
	type likeness struct {
		mtime Time
		size  int64
	}
	sources, inRemovedDir := map[likeness][]int{}, map[int]bool{}
	for _, top := range going {
		for i, end := top, Subtree(changes, top); i < end; i++ {
			if entry := changes[i].Before; mayHaveMoved(entry) {
				key := likeness{entry.Mtime, entry.Content.Size}
				sources[key], inRemovedDir[i] = append(sources[key], i), i > top
			}
		}
	}
	var pairs [][2]int
	var candidates []Change
	for _, top := range coming {
		for i, end := top, Subtree(changes, top); i < end; i++ {
			after := changes[i].After
			key := likeness{after.Mtime, after.Content.Size}
			if after.IsDir() || len(sources[key]) == 0 {
				continue
			}
			// Both sides are in path order, so the right one is among the first.
			near := sources[key][:min(len(sources[key]), 64)]
			sameName := func(source int) bool { return path.Base(changes[source].Path) == path.Base(changes[i].Path) }
			at := max(0, slices.IndexFunc(near, func(source int) bool {
				return sameName(source) || changes[source].Before.Seen.Inode == after.Seen.Inode
			}))
			source, before := near[at], changes[near[at]].Before
			// A plain copy must not be paired with a hard-linked file, or the rename would make it one of the links.
			sameInode := before.Shared != nil && after.Shared != nil && before.Shared.Number == after.Shared.Number && before.Shared.Device == after.Shared.Device
			if sameInode || after.Shared == nil && (before.Shared == nil || inRemovedDir[source] && sameName(source)) {
				copy(near[1:at+1], near[:at])
				sources[key] = sources[key][1:]
				pairs, candidates = append(pairs, [2]int{source, i}), append(candidates, changes[source], changes[i])
			}
		}
	}
	if err := hash(candidates); err != nil {
		return err
	}
	for _, pair := range pairs {
		from, to := &changes[pair[0]], &changes[pair[1]]
		if from.Before.Equivalent(to.After) && !from.Before.Torn && !to.After.Torn {
			from.RenamePair, to.RenamePair, to.After.Shared = to.Path, from.Path, from.Before.Shared
		}
	}
	return nil
}

// WholeMoves finds the subtrees that go and come again with nothing in them
// changed. It returns the index of each that goes by that of the one that comes.
func WholeMoves(changes []Change) map[int]int {
	coming, going := comingsAndGoings(changes)
	tops, moves := map[string]int{}, map[int]int{}
	for _, i := range going {
		tops[changes[i].Path] = i
	}
	for _, to := range coming {
		arriving := changes[to:Subtree(changes, to)]
		partner := slices.IndexFunc(arriving, func(c Change) bool { return c.RenamePair != "" })
		if partner < 0 {
			continue
		}
		from, found := tops[strings.TrimSuffix(arriving[partner].RenamePair, arriving[partner].Path[len(arriving[0].Path):])]
		if found && slices.EqualFunc(changes[from:Subtree(changes, from)], arriving, func(old, moved Change) bool {
			return old.Rest == nil && moved.Rest == nil && old.Path[len(changes[from].Path):] == moved.Path[len(arriving[0].Path):] &&
				(moved.RenamePair == old.Path || old.Before.IsDir() && old.Before.Equivalent(moved.After) && old.Before.Mtime == moved.After.Mtime)
		}) {
			moves[to] = from
		}
	}
	return moves
}

// keepRenames returns the rebased changes without the halves of rename pairs that have lost their
// other half. The store does not have such a file's content.
func (r *rebase) keepRenames() []Change {
	pending := map[string]Change{}
	for _, change := range r.remaining {
		if change.RenamePair != "" {
			pending[change.Path] = change
		}
	}
	remaining := r.remaining[:0]
	for _, change := range r.remaining {
		partner, paired := pending[change.RenamePair]
		switch {
		case change.RenamePair == "", paired && (change.Before == nil) != (partner.Before == nil):
		case change.After == nil:
			change.RenamePair = ""
		default:
			if !slices.ContainsFunc(r.conflicts, func(c Conflict) bool { return c.Path == change.RenamePair || Below(change.RenamePair, c.Path) }) {
				r.conflicts = append(r.conflicts, Conflict{change.RenamePair, ReasonDeleted})
			}
			continue
		}
		remaining = append(remaining, change)
	}
	return remaining
}
