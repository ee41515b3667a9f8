package gitindex

import (
	"slices"
	"strings"
)

// Lists reports whether the index has a path, or anything below it.
func (x *Index) Lists(name string) bool {
	if x == nil {
		return false
	}
	byName := func(e entry, name string) int { return strings.Compare(e.name, name) }
	if _, found := slices.BinarySearchFunc(x.entries, name, byName); found {
		return true
	}
	at, _ := slices.BinarySearchFunc(x.entries, name+"/", byName)
	return at < len(x.entries) && strings.HasPrefix(x.entries[at].name, name+"/")
}
