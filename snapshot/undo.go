package snapshot

import (
	"errors"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/reconcile"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// UndoOptions says how to take operations back.
type UndoOptions struct {
	// Only and Except narrow the changes to, and away from, absolute paths with all below them,
	// and with all that is only sound together with them, such as a database and its log.
	Only, Except []string
	// Merge keeps later edits of a file, where they are in other lines or other attributes.
	Merge bool
	// Force overwrites later changes. Apply saves them, as it does all that it replaces.
	Force bool
	// Elsewhere makes the changes to each operation's workspace in the locked one instead, and no others.
	Elsewhere bool
}

// Undoing is how to take operations back. Its paths are as in an Effect.
type Undoing struct {
	// Changes starts from the workspace as it is now.
	Changes ChangeSet
	// Narrowed means that some of the operations' changes were left out. Matched lists the paths of Only and Except that had any.
	Narrowed bool
	Matched  []string
	// Kept lists the directories that stay because of what was put in them later.
	Kept []string
	// Spared lists the git repositories that keep the operations' objects, since later work needs them.
	Spared         []string
	Merged, Forced []string
	// Unsaved lists the files that go back to their old names as they are now, for want of their old content.
	Unsaved []string
}

// Undo works out what would take back the committed operations with these full IDs,
// newest first. It changes no root. If later changes are in the way, or a git
// repository or a SQLite database would be broken, the error is a *ConflictError.
func (w *Workspace) Undo(ids []string, options UndoOptions) (Undoing, error) {
	u := undoing{Workspace: w, UndoOptions: options, drafts: map[string]*reconcile.Draft{}}
	w.progress.begin("comparing with the workspace", 0)
	for _, id := range ids {
		set, err := w.store.Changes(id)
		for i := 0; i < len(set.parts) && err == nil; i++ {
			err = u.add(id, set.workspace, set.parts[i])
		}
		if err != nil {
			return Undoing{}, err
		}
	}
	u.result.Changes = ChangeSet{workspace: w.path, blobs: w.store.blobs}
	for _, root := range w.paths {
		if u.drafts[root] == nil {
			continue
		}
		if err := u.finish(u.drafts[root], len(ids) == 1 && !u.result.Narrowed && !u.Elsewhere); err != nil {
			return Undoing{}, err
		}
		delete(u.drafts, root)
	}
	return u.result, conflictError(u.conflicts)
}

type undoing struct {
	*Workspace
	UndoOptions
	drafts    map[string]*reconcile.Draft
	conflicts []Conflict
	result    Undoing
}

func (u *undoing) add(id, workspace string, p part) error {
	if u.Elsewhere {
		if workspace == "" || !safefs.Within(p.root, workspace) {
			u.result.Narrowed = true
			return nil
		}
		p.root = path.Join(u.path, strings.TrimPrefix(p.root, workspace))
	}
	invert(p.changes)
	companions := reconcile.Companions(p.root, p.changes)
	if p.changes = u.narrow(p); len(p.changes) == 0 {
		return nil
	}
	d, err := u.draftFor(p)
	if p.transient && errors.Is(err, ErrNoWorkspace) {
		return nil
	}
	if err == nil && d.Path != p.root {
		p.changes, err = d.Nest(p.changes, path.Clean("./"+strings.TrimPrefix(p.root, d.Path)))
	}
	if err != nil {
		return err
	}
	r, _ := u.store.record(id)
	d.Transient = p.transient
	found, err := d.AddSoundly(p.changes, companions, tree.Time{Sec: r.written() / 1e9, Nsec: r.written() % 1e9})
	for _, conflict := range conflictsIn(u.path, d.Path, found...) {
		conflict.Operation = id
		u.conflicts = append(u.conflicts, conflict)
	}
	return err
}

func (u *undoing) narrow(p part) []tree.Change {
	if len(u.Only)+len(u.Except) == 0 {
		return p.changes
	}
	groups := reconcile.Groups(p.root, p.changes)
	// reach has what each of the named paths stands for: itself, and all that is only sound together with it.
	reach := map[string][]string{}
	widen := func(named []string) (wide []string) {
		for _, top := range named {
			reach[top] = []string{top}
			for _, group := range groups {
				isWithin := func(name string) bool { return safefs.Within(name, top) }
				if (safefs.WithinAny(top, group) || slices.ContainsFunc(group, isWithin)) && slices.ContainsFunc(group, func(name string) bool { return !isWithin(name) }) {
					reach[top] = append(reach[top], group...)
				}
			}
			wide = append(wide, reach[top]...)
		}
		return wide
	}
	only, except := widen(u.Only), widen(u.Except)
	wanted := func(name string) bool { return len(only) == 0 || safefs.WithinAny(path.Join(p.root, name), only) }
	barred := func(name string) bool { return safefs.WithinAny(path.Join(p.root, name), except) }
	named := slices.Concat(u.Only, u.Except)
	for _, change := range p.changes {
		if change.Incidental {
			continue
		}
		u.result.Narrowed = u.result.Narrowed || barred(change.Path) || !wanted(change.Path) && (change.RenamePair == "" || !wanted(change.RenamePair))
		for _, top := range named {
			if safefs.WithinAny(path.Join(p.root, change.Path), reach[top]) && !slices.Contains(u.result.Matched, top) {
				u.result.Matched = append(u.result.Matched, top)
			}
		}
	}
	return tree.Select(p.changes, wanted, barred)
}

// draftFor returns the draft of the outermost locked root from which a part's can be
// reached: the workspaces of two operations may lie one within the other.
func (u *undoing) draftFor(p part) (d *reconcile.Draft, err error) {
	root := p.root
	for _, outer := range u.paths {
		if outer == root || !safefs.Within(root, outer) {
			continue
		}
		if dir, err := u.root(outer); err == nil {
			inner, err := dir.OpenDir(path.Clean("./" + strings.TrimPrefix(p.root, outer)))
			if safefs.IsMissing(err) || err == nil && inner.SameVolume(&dir.Node) {
				root = outer
			}
			if err == nil {
				inner.Close()
			}
		}
	}
	if d = u.drafts[root]; d == nil {
		if d, err = u.newDraft(root); err != nil {
			return nil, err
		}
		d.Undoing, d.Follow, d.Force, u.drafts[root] = true, u.Merge, u.Force, d
	}
	return d, nil
}

func (u *undoing) finish(d *reconcile.Draft, whole bool) error {
	var spared []string
	if len(u.conflicts) == 0 {
		var broken []tree.Conflict
		var err error
		if spared, broken, err = gitrepo.Guard(d.Draft, whole); err != nil {
			return err
		}
		u.conflicts = conflictsIn(u.path, d.Path, broken...)
	}
	if err := d.Finish(); err != nil {
		return err
	}
	u.conflicts = slices.Concat(u.conflicts, u.ownState(d), conflictsIn(u.path, d.Path, sqliteunit.Unsettled(d.Changes)...))
	add := func(list *[]string, names []string) {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			*list = append(*list, shown(u.path, d.Path, name))
		}
	}
	r := &u.result
	if !r.Narrowed {
		add(&r.Kept, d.Kept)
	}
	add(&r.Spared, spared)
	add(&r.Merged, d.Merged)
	add(&r.Forced, d.Forced)
	add(&r.Unsaved, d.Unsaved)
	if len(d.Changes) > 0 {
		r.Changes.parts = append(r.Changes.parts, part{d.Path, d.Transient, d.Changes})
	}
	return nil
}

func invert(changes []tree.Change) {
	for i, change := range changes {
		changes[i].Before, changes[i].After = change.After, change.Before
	}
}
