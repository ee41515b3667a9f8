package gitrepo

import (
	"bytes"
	"cmp"
	"path"
	"strconv"
	"strings"

	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/tree"
)

// MergeIndex is gitindex.Merge, with the trees of a repository in a draft.
func MergeIndex(draft *tree.Draft, gitDir string, base, ours, theirs *gitindex.Index, force bool) []byte {
	r := &repository{Draft: draft, dir: gitDir}
	r.open()
	defer r.close()
	return gitindex.Merge(base, ours, theirs, force, func(id string) ([]gitindex.TreeEntry, bool) {
		found := r.read(id)
		return treeEntries(found, len(id)), found.kind == kindTree
	})
}

func treeEntries(of object, hashSize int) (entries []gitindex.TreeEntry) {
	for rest := of.body; of.kind == kindTree; rest = rest[hashSize:] {
		var header []byte
		if header, rest, _ = bytes.Cut(rest, []byte{0}); len(rest) < hashSize {
			break
		}
		digits, name, _ := bytes.Cut(header, []byte{' '})
		mode, _ := strconv.ParseUint(string(digits), 8, 32) // what has no mode counts as a file
		entries = append(entries, gitindex.TreeEntry{Name: string(name), Mode: uint32(mode), ID: string(rest[:hashSize])})
	}
	return entries
}

const sharedIndexPrefix = "sharedindex."

// SharedIndexes returns the versions that changes have of the files that split indexes name. Such a file never changes.
func SharedIndexes(changes []tree.Change) map[string]*tree.Entry {
	found := map[string]*tree.Entry{}
	for _, change := range changes {
		if strings.HasPrefix(path.Base(change.Path), sharedIndexPrefix) && change.NeedsContent() {
			found[change.Path] = cmp.Or(change.After, change.Before)
		}
	}
	return found
}
