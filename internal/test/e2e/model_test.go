package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The model of history: a tree is a map of paths to what is there, and an
// operation is two such maps.

type modelTree map[string]string

const modelDir = "directory"

func readModelTree(t reporter, dir string) modelTree {
	t.Helper()
	tree := modelTree{}
	err := filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		what := modelDir
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(name)
			what = fmt.Sprintf("%s %o", data, info.Mode().Perm())
		} else if !info.IsDir() {
			what, err = os.Readlink(name)
		}
		tree[name[len(dir)+1:]] = what
		return err
	})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return tree
}

func atOrBelow(name, top string) bool { return strings.HasPrefix(name+"/", top+"/") }

func (tree modelTree) below(top string) (names []string) {
	for name := range tree {
		if name != top && atOrBelow(name, top) {
			names = append(names, name)
		}
	}
	return names
}

type modelOperation struct {
	id            string
	before, after modelTree
	reverts       []string // if it is a rollback of whole operations
	expired       bool
}

// changed returns its paths, each directory before what is in it.
func (op modelOperation) changed() []string {
	both := maps.Clone(op.before)
	maps.Copy(both, op.after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return op.before[name] == op.after[name] })
}

// token returns what tells one file from all others, whatever its mode.
func token(what string) string { return strings.Fields(what + " -")[0] }

// moved returns the tokens of the files that it took from one path to another.
func (op modelOperation) moved() (tokens []string) {
	for _, from := range op.changed() {
		for _, to := range op.changed() {
			if own := token(op.before[from]); from != to && own == token(op.after[to]) && own != modelDir && own != "-" {
				tokens = append(tokens, own)
			}
		}
	}
	return tokens
}

// lacksMoved reports whether a file that the operation moved is at neither of its two paths.
func (tree modelTree) lacksMoved(op modelOperation) bool {
	return slices.ContainsFunc(op.moved(), func(own string) bool {
		return !slices.ContainsFunc(op.changed(), func(name string) bool { return token(tree[name]) == own })
	})
}

// undo takes the operation's changes at the wanted paths out of the tree, and reports whether nothing was in the way.
func (tree modelTree) undo(op modelOperation, wanted func(name string) bool) bool {
	names := slices.DeleteFunc(op.changed(), func(name string) bool { return !wanted(name) })
	for _, name := range slices.Backward(names) {
		switch now := tree[name]; {
		case now == op.before[name]:
		case now != op.after[name]:
			return false
		case now != modelDir || len(tree.below(name)) == 0:
			if tree[name] = op.before[name]; tree[name] == "" {
				delete(tree, name)
			}
		case op.before[name] != "": // otherwise it stays, for what was put there later
			return false
		}
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		return tree[name] != "" && path.Dir(name) != "." && tree[path.Dir(name)] != modelDir
	})
}

type modelHistory []modelOperation

// stands reports whether no rollback that stands has taken the operation back.
func (h modelHistory) stands(id string) bool {
	return !slices.ContainsFunc(h, func(op modelOperation) bool { return slices.Contains(op.reverts, id) && h.stands(op.id) })
}
