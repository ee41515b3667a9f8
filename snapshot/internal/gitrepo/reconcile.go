package gitrepo

import (
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// Reconcile prepares an operation's changes to refs for the draft. While the files that hold them are as the
// operation left them, they go back byte for byte. Once git has written, packed or compacted those files, their
// changes are taken out of v, and finish sets just the operation's refs, after the rest has gone into the draft.
func Reconcile(v *tree.Inverse) (finish func() error, conflicts []tree.Conflict, err error) {
	var files []tree.Change
	var replaced []func(tree.Change) bool
	for _, store := range refStores(v) {
		edit, err := store.reconcile()
		if err != nil {
			return nil, nil, err
		}
		if edit != nil {
			files, conflicts, replaced = append(files, edit.files...), append(conflicts, edit.conflicts...), append(replaced, store.holds)
		}
	}
	for _, holds := range replaced {
		v.Changes = slices.DeleteFunc(v.Changes, func(change tree.Change) bool { return !change.InPlace() && holds(change) })
	}
	return func() error { return v.Draft.Put(files) }, conflicts, nil
}

// Companions finds the files that the changes leave alone, and without which history could not tell what they did to refs or an index.
// It passes each with the path of the change that is to list it.
func Companions(v *tree.Inverse, add func(host, name string)) {
	for _, store := range refStores(v) {
		store.companions(add)
	}
	// Git sets the time of a shared index whenever it uses it.
	for _, change := range v.Changes {
		if isSharedIndex(change.Path) && change.InPlace() {
			add(change.Path, change.Path)
		}
	}
}

// Groups returns the sets of paths that a rollback must take or leave together.
func Groups(changes []tree.Change) (groups [][]string) {
	for _, change := range changes {
		switch dir, name := path.Dir(change.Path), "/"+change.Path; {
		case strings.HasSuffix(name, "/"+tablesList):
			groups = append(groups, []string{dir})
		case strings.HasSuffix(name, "/"+tablesDir) && change.Before.IsDir() != change.After.IsDir():
			if gitDir, _ := tree.Find(changes, dir); gitDir.KeepsDir() {
				// The refs have moved from one format to the other.
				group := []string{"config", "HEAD", "refs", "logs", packedRefs, tablesDir}
				for i, member := range group {
					group[i] = path.Join(dir, member)
				}
				groups = append(groups, group)
			}
		case strings.HasSuffix(name, "/"+packedRefs):
			groups = append(groups, []string{change.Path, path.Join(dir, "refs"), path.Join(dir, "logs", stash)})
		case strings.HasSuffix(name, "/logs/"+stash):
			groups = append(groups, []string{change.Path, path.Join(dir, "../..", stash)})
		}
	}
	return groups
}

// refStore is one place with refs that an operation has changed.
type refStore interface {
	// reconcile returns nil if the operation's own changes are to be used.
	reconcile() (*refEdit, error)
	holds(tree.Change) bool
	companions(add func(host, name string))
}

// refEdit replaces an operation's changes to a refStore.
type refEdit struct {
	files     []tree.Change
	conflicts []tree.Conflict
}

func refusal(name, reason string) *refEdit {
	return &refEdit{conflicts: []tree.Conflict{{Path: name, Reason: reason}}}
}

// refStores returns the ref stores that the operation changed, except those that it made or removed whole.
func refStores(v *tree.Inverse) (stores []refStore) {
	locator := NewLocator(func(name string) bool {
		entry, _ := v.Draft.At(name)
		return entry != nil
	})
	filesIn := map[string]bool{}
	for _, change := range v.Changes {
		base := path.Base(change.Path)
		if base != listName && base != packedRefs && base != "refs" || change.InPlace() && base != "refs" {
			continue
		}
		switch gitDir, rest, _ := locator.Split(change.Path); {
		case rest == packedRefs, rest == "refs":
			filesIn[gitDir] = true
		case strings.HasSuffix(rest, tablesList) && change.Before.IsFile() && change.After.IsFile():
			stores = append(stores, &tableStore{v, &repository{Draft: v.Draft, dir: gitDir}, change})
		}
	}
	for _, gitDir := range slices.Sorted(maps.Keys(filesIn)) {
		if store := newFileStore(v, gitDir); store != nil {
			stores = append(stores, store)
		}
	}
	return stores
}

// clashing returns the refs that git would not have beside one of this name, since one would be a directory of the other.
func clashing(name string, sorted []string) (others []string) {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if _, found := slices.BinarySearch(sorted, dir); found {
			others = append(others, dir)
		}
	}
	first, _ := slices.BinarySearch(sorted, name+"/")
	end, _ := slices.BinarySearch(sorted, name+string('/'+1))
	return append(others, sorted[first:end]...)
}
