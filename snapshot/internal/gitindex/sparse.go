package gitindex

import (
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A sparse index has one entry, whose name ends in a slash, for a whole directory that is not checked out.
const directoryMode = 0o40000

// TreeEntry is one name in a tree object.
type TreeEntry struct {
	Name string
	Mode uint32
	ID   string
}

// Trees returns the entries of the tree with a raw ID, and whether it could be read.
type Trees func(id string) ([]TreeEntry, bool)

// staging has the entries of an index by their names. A path with a merge conflict has several.
type staging map[string][]entry

// align expands the sparse directories that the sides cannot be compared by: one that is expanded
// on another side, or that both have changed.
func (x *Index) align(sides [3]staging, trees Trees) bool {
	const deepest = 256
	for range deepest {
		dirs := unaligned(sides)
		if len(dirs) == 0 {
			return true
		}
		for _, side := range sides {
			for _, dir := range dirs {
				if !x.expand(side, dir, trees) {
					return false
				}
			}
		}
	}
	return false
}

func unaligned(sides [3]staging) (dirs []string) {
	// The value says whether the directory needs expanding.
	sparse := map[string]bool{}
	for _, side := range sides {
		for name := range side {
			if strings.HasSuffix(name, "/") {
				base, ours, theirs := sides[0][name], sides[1][name], sides[2][name]
				sparse[name] = !sameEntries(base, ours) && !sameEntries(base, theirs) && !sameEntries(ours, theirs)
			}
		}
	}
	if len(sparse) == 0 {
		return nil
	}
	for _, side := range sides {
		for name := range side {
			for dir, _ := path.Split(strings.TrimSuffix(name, "/")); dir != ""; dir, _ = path.Split(dir[:len(dir)-1]) {
				if _, isSparse := sparse[dir]; isSparse {
					sparse[dir] = true
				}
			}
		}
	}
	for dir, needed := range sparse {
		if needed {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// expand replaces a sparse directory, if the side has it, with what is directly in it.
func (x *Index) expand(side staging, dir string, trees Trees) bool {
	const skipWorktree = 0x40
	if len(side[dir]) == 0 {
		return true
	}
	children, found := trees(string(side[dir][0].fixed[statSize:][:x.hashSize]))
	delete(side, dir)
	for _, child := range children {
		name, fixed := dir+child.Name, slices.Concat(make([]byte, statSize), []byte(child.ID), []byte{extendedFlags, 0, skipWorktree, 0})
		if binary.BigEndian.PutUint32(fixed[modeAt:], child.Mode); child.Mode == directoryMode {
			name += "/"
		}
		side[name] = []entry{x.named(name, fixed)}
	}
	return found
}

// SparseTrees passes to store the tree objects that a sparse index stands for, inner ones first,
// and takes the raw ID of each. It passes none for a full index, or for one with merge conflicts.
func (x *Index) SparseTrees(store func(body []byte) string) {
	if x == nil || !slices.ContainsFunc(x.entries, func(e entry) bool { return e.mode() == directoryMode }) ||
		slices.ContainsFunc(x.entries, func(e entry) bool { return x.stage(e) != 0 }) {
		return
	}
	rest := slices.DeleteFunc(slices.Clone(x.entries), x.isIntentToAdd)
	var build func(dir string) string
	build = func(dir string) string {
		var body []byte
		for len(rest) > 0 && strings.HasPrefix(rest[0].name, dir) {
			mode, id := rest[0].mode(), string(rest[0].fixed[statSize:][:x.hashSize])
			name, below, _ := strings.Cut(rest[0].name[len(dir):], "/")
			if below == "" {
				rest = rest[1:]
			} else {
				mode, id = directoryMode, build(dir+name+"/")
			}
			body = fmt.Appendf(body, "%o %s\x00%s", mode, name, id)
		}
		return store(body)
	}
	build("")
}
