package agentstate

import (
	"maps"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/base/linediff"
)

// Merge returns the settings ours with the keys that changed from base to theirs. It is not clean if both sides changed one key differently.
func Merge(name string, base, ours, theirs []byte) (merged []byte, clean bool) {
	var versions [3]leaves
	for i, content := range [][]byte{base, ours, theirs} {
		var err error
		if versions[i], err = readLeaves(name, content); err != nil {
			return nil, false
		}
	}
	old, wanted := versions[0].values(), versions[1].values()
	for key, value := range old.editTo(versions[2].values()) {
		if wanted[key] != old[key] && wanted[key] != value {
			return nil, false
		} else if wanted[key] = value; value == "" {
			delete(wanted, key)
		}
	}
	for _, merged := range joinEdits(name, base, ours, theirs, versions[0].editTo(versions[2])) {
		// The result is read again, since a line can land in another table, and a value can stand where a table is wanted.
		if got, err := readLeaves(name, merged); err == nil && maps.Equal(got.values(), wanted) {
			return merged, true
		}
	}
	return nil, false
}

// joinEdits returns the texts that may have both sides' changes. JSON is edited by key. In other formats
// both sides' lines are taken even where they are neighbours, in either order.
func joinEdits(name string, base, ours, theirs []byte, keys Edit) (texts [][]byte) {
	add := func(text []byte, err error) {
		if err == nil {
			texts = append(texts, text)
		}
	}
	if isJSON(name) {
		add(keys.Apply(name, ours, theirs))
		return texts
	}
	first, second := linediff.Edits(string(base), string(ours)), linediff.Edits(string(base), string(theirs))
	add(udiff.ApplyBytes(base, slices.Concat(first, second)))
	add(udiff.ApplyBytes(base, slices.Concat(second, first)))
	return texts
}

// values leaves out the empty tables, which come and go with the keys in them.
func (l leaves) values() leaves {
	values := maps.Clone(l)
	maps.DeleteFunc(values, func(_, value string) bool { return value == "{}" })
	return values
}

func (l leaves) editTo(other leaves) Edit {
	edit := Edit{}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(l)), slices.Collect(maps.Keys(other))) {
		if l[key] != other[key] {
			edit[key] = other[key]
		}
	}
	return edit
}
