package gitrepo

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"fmt"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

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
		mode, _ := strconv.ParseUint(string(digits), 8, 32) // An entry with an unreadable mode counts as a file.
		entries = append(entries, gitindex.TreeEntry{Name: string(name), Mode: uint32(mode), ID: string(rest[:hashSize])})
	}
	return entries
}

const sharedIndexPrefix = "sharedindex."

func isSharedIndex(name string) bool { return strings.HasPrefix(path.Base(name), sharedIndexPrefix) }

// SharedIndexes returns an operation's copies of the files that split indexes name. Such a file never changes.
func SharedIndexes(v *tree.Inverse) map[string]*tree.Entry {
	found := map[string]*tree.Entry{}
	for _, change := range v.Changes {
		if isSharedIndex(change.Path) {
			left, earlier, _ := v.Sides(change.Path)
			found[change.Path] = cmp.Or(earlier, left)
		}
	}
	return found
}

// addSparseTrees writes the trees that a sparse index stands for. Git does whenever it writes one, and its fsck misses them otherwise.
func (g guard) addSparseTrees() (err error) {
	var files []tree.Change
	added := map[string]bool{}
	for _, own := range g.planned.worktrees() {
		g.planned.index(own).SparseTrees(func(body []byte) string {
			object, sum := fmt.Appendf(nil, "tree %d\x00%s", len(body), body), g.planned.format().newHash()
			sum.Write(object)
			id := string(sum.Sum(nil))
			if err == nil && !added[id] && !g.planned.has(id) && (g.now.has(id) || g.planned.Changed(g.planned.path(own+"index"))) {
				file := tree.Change{Path: g.planned.path(loosePath(id))}
				file.After, err = g.planned.newObject(object)
				files, added[id] = append(files, file), true
			}
			return id
		})
	}
	if clear(g.planned.loose); err != nil {
		return err
	}
	return g.planned.Put(files)
}

func (r *repository) newObject(object []byte) (*tree.Entry, error) {
	const readOnly = unix.S_IFREG | 0o444
	var packed bytes.Buffer
	stream := zlib.NewWriter(&packed)
	_, _ = stream.Write(object) // Writing to a buffer cannot fail.
	_ = stream.Close()
	objects := r.entry("objects")
	return r.NewFile(&tree.Entry{Mode: readOnly, UID: objects.UID, GID: objects.GID}, packed.Bytes())
}
