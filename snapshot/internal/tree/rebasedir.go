package tree

import (
	"iter"
	"path"

	"clawrun/internal/base/spool"
)

// parent is a directory whose entries are being rebased.
type parent struct {
	path         string
	isDir, stays bool
	// vacated, unless it is nil, gets the name of each entry, and whether nothing will be there.
	// It leaves out the entries in pages for which that is so.
	vacated       map[string]bool
	pager         *Pager // This is set if some entries are in pages.
	entriesChange bool
}

// entries rebases the changes from i on that are below a directory, and returns the index after them.
func (r *rebase) entries(i int, dir *parent) (_ int, err error) {
	for i < len(r.changes) && Below(r.changes[i].Path, dir.path) && err == nil {
		child, at := r.changes[i], len(r.remaining)
		if child.Rest != nil {
			i, err = i+1, r.page(child, dir)
			continue
		}
		var occupied bool
		if i, occupied, err = r.subtree(i, dir.stays); dir.vacated != nil {
			dir.vacated[path.Base(child.Path)] = !occupied
		}
		if at < len(r.remaining) && r.remaining[at].Before.Type() != r.remaining[at].After.Type() {
			dir.entriesChange = true
		}
	}
	return i, err
}

// page rebases a head and its page like any other changes, and pages out what remains of them.
func (r *rebase) page(head Change, dir *parent) error {
	paged := rebase{Draft: r.Draft, cursor: r.cursor, changes: head.WithRest(), evicted: r.evicted, conflicts: r.conflicts}
	paged.remaining = paged.changes[:0]
	var names []string
	for top := range Tops(paged.changes) {
		names = append(names, path.Base(top[0].Path))
	}
	leaf := dir.path
	if dir.isDir {
		leaf = ""
	}
	if err := paged.look(leaf); err != nil {
		return err
	}
	if _, err := paged.entries(0, dir); err != nil {
		return err
	}
	for _, name := range names {
		if dir.vacated[name] {
			delete(dir.vacated, name)
		}
	}
	dir.pager = head.Rest.pager
	r.remaining = append(r.remaining, head.Rest.pager.PageOut(paged.remaining, true, nil, nil)...)
	r.evicted, r.conflicts = paged.evicted, paged.conflicts
	return nil
}

// staying returns the names in a directory at which something will still be, once its entries are rebased.
func (r *rebase) staying(dir *parent) (names []string, err error) {
	for name, err := range r.namesIn(dir) {
		if err != nil {
			return nil, err
		}
		vacated, known := dir.vacated[name]
		if !known && dir.pager != nil {
			_, vacated = Find(r.changes, path.Join(dir.path, name))
		}
		if !vacated {
			names = append(names, name)
		}
	}
	return names, nil
}

// namesIn is Names for a directory that may have too many for memory.
func (r *rebase) namesIn(dir *parent) iter.Seq2[string, error] {
	var names spool.Sorter
	var err error
	if dir.pager == nil || r.Changed(dir.path) {
		var all []string
		all, err = r.Names(dir.path)
		names.Add(all...)
	} else if open, failure := r.Root.OpenDir(dir.path); failure == nil {
		names = spool.NewSorter(dir.pager.Dir, dir.pager.MostNames)
		err = open.List(func(some []string) bool { names.Add(some...); return true })
		open.Close()
	} else {
		err = failure
	}
	if err = unlessMissing(err); err != nil {
		return func(yield func(string, error) bool) { yield("", err) }
	}
	return names.Sorted()
}
