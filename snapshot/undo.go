package snapshot

import (
	"errors"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/builds"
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
	// Rebuildable has relative patterns, which match at any depth, for what tools make again. Unless git
	// tracks it, such a path is never a conflict: it is overwritten as with Force, or else left.
	Rebuildable []string
	// KeepTimes restores old modification times even if a later build stays.
	KeepTimes bool
	// Built means that a later build stays, whether or not its output can be found.
	Built bool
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
	// Unchecked lists the files that history did not read, and that someone may have edited since. Such an edit stays.
	Unchecked []string
	// Left lists the rebuildable paths that stay as they are, for which Narrowed is set. A directory of
	// installed packages is left whole, if going back would mix two installs.
	Left []Conflict
	// Retimed lists the files that get the current time, since the later build that stays would look newer than them.
	Retimed []string
	// Advanced lists the sequences of databases that stay where later use has left them.
	Advanced []string
}

// Undo works out what would take back the committed operations with these full IDs,
// newest first. It changes no root. If later changes are in the way, or a git
// repository or a SQLite database would be broken, the error is a *ConflictError.
func (w *Workspace) Undo(ids []string, options UndoOptions) (Undoing, error) {
	git := w.store.Git(ChangeSet{}, true)
	defer git.Close()
	var left []Conflict
	for {
		u := undoing{Workspace: w, UndoOptions: options, git: git, drafts: map[string]*reconcile.Draft{}}
		u.databases = databaseDrafts{servers: w.servers, force: options.Force}
		if err := u.plan(ids); err != nil {
			return Undoing{}, err
		}
		// What has to be left is left in every operation, so the plan is made again without it.
		known := len(left)
		for _, conflict := range u.inTheWay {
			if absolute := (Operation{Workspace: w.path}).Absolute(conflict.Path); !slices.Contains(options.Except, absolute) {
				left, options.Except = append(left, conflict), append(slices.Clip(options.Except), absolute)
			}
		}
		if len(left) == known {
			u.conflicts = append(u.conflicts, u.inTheWay...)
		} else if len(u.conflicts) == 0 {
			continue
		}
		u.result.Left = left
		return u.result, conflictError(u.conflicts)
	}
}

type undoing struct {
	*Workspace
	UndoOptions
	git       *Git
	drafts    map[string]*reconcile.Draft
	databases databaseDrafts
	conflicts []Conflict
	// inTheWay has the rebuildable paths that can be neither restored nor overwritten.
	inTheWay []Conflict
	// since is when the earliest of the operations started.
	since  tree.Time
	result Undoing
}

func (u *undoing) plan(ids []string) error {
	u.progress.begin("comparing with the workspace", 0)
	for _, id := range ids {
		set, err := u.store.Changes(id)
		for i := 0; i < len(set.parts) && err == nil; i++ {
			err = u.add(id, set.workspace, set.parts[i])
		}
		if err == nil {
			err = u.addDatabases(id, set)
		}
		if err != nil {
			return err
		}
	}
	u.result.Changes = ChangeSet{workspace: u.path, blobs: u.store.blobs}
	for _, root := range u.paths {
		if u.drafts[root] == nil {
			continue
		}
		if err := u.finish(u.drafts[root], len(ids) == 1 && !u.result.Narrowed && !u.Elsewhere); err != nil {
			return err
		}
		delete(u.drafts, root)
	}
	u.finishDatabases(ids)
	return nil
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
	if started := timeAt(r.Started); u.since == (tree.Time{}) || u.since.After(started) {
		u.since = started
	}
	d.Transient, d.Explains = p.transient, u.store.explainer(id, d.Path)
	caches := d.Expend(p.changes, u.git.rebuildableIn(d.Path, u.Rebuildable))
	found, err := d.AddSoundly(p.changes, companions, timeAt(r.written()))
	for _, conflict := range found {
		list := &u.conflicts
		if unit := caches.Unit(conflict.Path); unit != "" {
			if list = &u.inTheWay; unit != conflict.Path {
				conflict = tree.Conflict{Path: unit, Reason: reconcile.ReasonInstalled}
			}
		}
		*list = append(*list, Conflict{Path: shown(u.path, d.Path, conflict.Path), Reason: conflict.Reason, Operation: id})
	}
	return err
}

func timeAt(unixNano int64) tree.Time { return tree.Time{Sec: unixNano / 1e9, Nsec: unixNano % 1e9} }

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
	for change := range tree.All(p.changes) {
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
	if len(u.conflicts)+len(u.inTheWay) == 0 {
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
	add(&r.Unchecked, d.Unchecked)
	if !u.KeepTimes && !d.Transient && len(u.conflicts)+len(u.inTheWay) == 0 {
		retimed, err := u.retime(d)
		if add(&r.Retimed, retimed); err != nil {
			return err
		}
	}
	if len(d.Changes) > 0 {
		r.Changes.parts = append(r.Changes.parts, part{d.Path, d.Transient, d.Changes})
	}
	return nil
}

// retime gives the restored sources the current time if a later build stays, and returns them.
func (u *undoing) retime(d *reconcile.Draft) ([]string, error) {
	isRebuildable := u.git.rebuildableIn(d.Path, u.Rebuildable)
	return builds.Retime(d.Draft, builds.Facts{
		Since: u.since, Built: u.Built && d.Path == u.path,
		IsSource: func(name string) bool {
			_, _, inGitDir := u.git.Split(path.Join(d.Path, name))
			return !inGitDir && !isRebuildable(name)
		},
	})
}

func invert(changes []tree.Change) {
	for i, change := range changes {
		changes[i].Before, changes[i].After = change.After, change.Before
	}
}
