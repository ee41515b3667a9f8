package loss

import (
	"iter"
	"slices"

	"clawrun/snapshot"
)

// mostNamed paths of a harm are kept as text.
const mostNamed = 1024

// Unlisted is the paths of harms beyond those that they list. It finds them again in the effects, so each takes a bit of memory.
type Unlisted struct {
	Count      int
	selections []*selection
}

// selection has a bit for each effect, which is set if its path is meant.
type selection struct {
	effects iter.Seq[snapshot.Effect]
	bits    []byte
}

// With returns the paths of both.
func (u Unlisted) With(other Unlisted) Unlisted {
	return Unlisted{u.Count + other.Count, slices.Concat(u.selections, other.selections)}
}

// After yields the listed paths, and then the others.
func (u Unlisted) After(listed []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, name := range listed {
			if !yield(name) {
				return
			}
		}
		for _, s := range u.selections {
			index := 0
			for effect := range s.effects {
				if index/8 == len(s.bits) {
					break
				} else if s.bits[index/8]&(1<<(index%8)) != 0 && !yield(effect.Path) {
					return
				}
				index++
			}
		}
	}
}

// unlist takes the path of the effect at an index, which has just been weighed, off the end of each list that is too long.
func (t tally) unlist(effects iter.Seq[snapshot.Effect], index int, name string) {
	for i := range t {
		h := &t[i]
		if last := len(h.Paths) - 1; last >= mostNamed && h.Paths[last] == name {
			if h.More.selections == nil {
				h.More.selections = []*selection{{effects: effects}}
			}
			s := h.More.selections[0]
			s.bits = append(s.bits, make([]byte, index/8+1-len(s.bits))...)
			s.bits[index/8] |= 1 << (index % 8)
			h.Paths, h.More.Count = h.Paths[:last], h.More.Count+1
		}
	}
}
