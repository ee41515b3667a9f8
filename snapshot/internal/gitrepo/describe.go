package gitrepo

import (
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitchange"
	"clawrun/internal/format/gitconfig"
	"clawrun/snapshot/internal/tree"
)

// Source is a change set whose effect on repositories is to be described. It may or may not have been applied.
type Source struct {
	Real    *tree.Draft
	Changes []tree.Change
	// Pending means that the real tree is the state before, whose content is not saved yet.
	Pending bool
	// Undoing means that the set takes an operation back, so objects and reflog entries are expected to go.
	Undoing bool
	// Ended is set for an old change set. A real file that is newer says nothing about it.
	Ended tree.Time
	// Unsaved holds the new files, if their content is not saved.
	Unsaved *safefs.Dir
}

// GitDirs returns the directories that may be repositories that a set changes. It reads no file.
func GitDirs(changes []tree.Change) []string { return candidates(changes) }

// Describe says what a set does to the repository in the directory dir. It returns nil if there is none.
func Describe(source Source, dir string) (changes gitchange.Changes) {
	d := newDescription(source, dir)
	if d == nil {
		return nil
	}
	defer d.close()
	switch was, is := d.before.isThere(), d.after.isThere(); {
	case !d.before.exists() && !d.after.exists(), d.changed["HEAD"].RenamePair != "" && was != is:
		return nil // A repository that is only moved reads better as a renamed directory.
	case !was && source.Undoing:
		changes = append(changes, d.whole(d.after, gitchange.Restored))
	case !was:
		changes = append(changes, d.whole(d.after, gitchange.Created))
	case !is:
		changes = append(changes, d.whole(d.before, gitchange.Deleted))
	default:
		refs := d.refChanges()
		stashes := d.stashChanges()
		changes = slices.Concat(refs, d.worktreeChanges(refs, len(stashes) > 0), stashes, d.configChanges())
		changes = append(changes, d.storageChanges(changes)...)
	}
	for i := range changes {
		changes[i].Repository = dir
	}
	slices.SortStableFunc(changes, func(a, b gitchange.Change) int { return rank(a) - rank(b) })
	return changes
}

// rank puts lost commits first, and the storage last.
func rank(c gitchange.Change) int {
	if c.Unmerged.Count > 0 {
		return -1
	}
	return c.Kind.Rank()
}

// description holds the state of one call of Describe.
type description struct {
	*ancestry
	undoing bool
	past    bool // The refs that the change leaves alone may have moved since.
	// changed has the changes to files, by their names in the git directory.
	changed map[string]tree.Change
	names   []string // These are the keys of changed, in order.
}

func newDescription(source Source, dir string) *description {
	at, found := slices.BinarySearchFunc(source.Changes, dir, func(c tree.Change, name string) int { return tree.Compare(c.Path, name) })
	if !found {
		return nil
	}
	before, after := &repository{Draft: source.Real.Real(), dir: dir}, &repository{Draft: source.Real.Real(), dir: dir, unsaved: source.Unsaved}
	d := &description{ancestry: newAncestry(before, after), undoing: source.Undoing, changed: map[string]tree.Change{}}
	if !d.mayBeRepository(source.Changes) {
		return nil
	}
	standing := map[string]*tree.Entry{}
	for change := range tree.All(source.Changes[at:tree.Subtree(source.Changes, at)]) {
		for _, companion := range change.Companions.All() {
			standing[path.Join(path.Dir(change.Path), companion.Path)] = companion.Entry
		}
		name, isFile := strings.TrimPrefix(change.Path, dir+"/"), !change.Before.IsDir() && !change.After.IsDir()
		if !change.Incidental && !change.KeepsDir() {
			d.changed[name], d.names = change, append(d.names, name)
		}
		if isFile && change.InPlace() {
			continue
		}
		after.Changes = append(after.Changes, change)
		// What was not saved is still in the real tree, if it is anywhere.
		if !source.Pending && (!change.Before.IsFile() || change.Before.Content.SavedIn(source.Real.Blobs)) {
			before.Changes = append(before.Changes, tree.Change{Path: change.Path, After: change.Before})
		}
	}
	if d.past = source.Ended != (tree.Time{}); d.past {
		d.rewind(standing, source.Ended)
	}
	return d
}

func (d *description) mayBeRepository(changes []tree.Change) bool {
	return !slices.ContainsFunc([]string{"HEAD", "objects", "refs"}, func(name string) bool {
		_, changed := tree.Find(changes, d.after.path(name))
		return !changed && d.after.entry(name) == nil
	})
}

// rewind gives both sides the files that stood beside an old change, and hides the packed refs if they came later.
func (d *description) rewind(standing map[string]*tree.Entry, ended tree.Time) {
	list := d.after.path(packedRefs)
	if _, saved := standing[list]; !saved {
		if now := d.after.entry(packedRefs); now != nil && now.Seen.Ctime.After(ended) {
			standing[list] = nil
		}
	}
	for _, side := range []*repository{d.before, d.after} {
		var added []tree.Change
		for name, entry := range standing {
			if !side.Changed(name) {
				added = append(added, tree.Change{Path: name, After: entry})
			}
		}
		side.Changes = append(side.Changes, added...)
		slices.SortFunc(side.Changes, func(a, b tree.Change) int { return tree.Compare(a.Path, b.Path) })
	}
}

func (r *repository) isThere() bool { return r.entry("HEAD") != nil || r.entry("objects") != nil }

func (d *description) touches(name string) bool {
	_, changed := d.changed[name]
	return changed
}

// whole describes a repository that comes or goes.
func (d *description) whole(side *repository, action gitchange.Action) gitchange.Change {
	c := gitchange.Change{Kind: gitchange.Repository, Action: action, Name: gitchange.OfRef(side.readRef("HEAD").Target).Name}
	c.Count = len((&Graph{repo: side}).Branches())
	if action == gitchange.Deleted {
		c.Old = d.commit(side.ref("HEAD"))
		return c
	}
	c.New = d.commit(side.ref("HEAD"))
	if action == gitchange.Created && slices.ContainsFunc(d.logged("", "HEAD"), func(e logEntry) bool { return e.command() == "clone" }) {
		c.Action = gitchange.Cloned
	}
	return c
}

// listed returns one change that stands for several names.
func listed(kind gitchange.Kind, action gitchange.Action, names []string) gitchange.Change {
	const most = 3
	return gitchange.Change{Kind: kind, Action: action, Count: len(names), Names: slices.Clone(names[:min(most, len(names))])}
}

// configChanges names the settings that change, and never their values, which may hold passwords.
func (d *description) configChanges() (changes gitchange.Changes) {
	// Git rewrites the file whenever a branch is renamed or deleted.
	if file, changed := d.changed["config"]; !changed || file.Before != nil && file.After != nil && file.Before.Equivalent(file.After) {
		return nil
	}
	read := func(side *repository) map[string]string {
		values := map[string]string{}
		settings, _ := gitconfig.Parse(side.file("config")) // The settings before a malformed line are still compared.
		for _, setting := range settings {
			values[setting.Key()] += setting.Value + "\n"
		}
		return values
	}
	was, is, keys := read(d.before), read(d.after), map[gitchange.Action][]string{}
	for _, key := range slices.Sorted(slices.Values(differing(was, is))) {
		action := actionOf(was[key], is[key], gitchange.Changed)
		keys[action] = append(keys[action], key)
	}
	for _, action := range slices.Sorted(maps.Keys(keys)) {
		changes = append(changes, listed(gitchange.Config, action, keys[action]))
	}
	if changes == nil {
		return gitchange.Changes{{Kind: gitchange.Config, Action: gitchange.Changed}}
	}
	return changes
}

// actionOf tells a value that comes or goes from one that is replaced.
func actionOf(old, now string, replaced gitchange.Action) gitchange.Action {
	switch {
	case old == "":
		return gitchange.Created
	case now == "":
		return gitchange.Deleted
	}
	return replaced
}

// storageChanges describes what happens to objects, reflogs and packed refs, as far as the other changes do not explain it.
func (d *description) storageChanges(others gitchange.Changes) (changes gitchange.Changes) {
	var packs, adds, removes bool
	var first gitchange.Change
	for _, name := range d.names {
		part, isGits := gitchange.OfFile(name)
		if isGits && (first.Kind == "" || rank(part) < rank(first)) {
			first = part
		}
		if change := d.changed[name]; part.Kind == gitchange.Objects && !strings.HasPrefix(name, "objects/info/") {
			packs = packs || strings.HasSuffix(name, ".pack") && change.Before == nil
			adds, removes = adds || change.After.IsFile() && change.Before == nil, removes || change.Before.IsFile() && !change.Before.SameData(change.After)
		}
	}
	add := func(kind gitchange.Kind, action gitchange.Action) {
		changes = append(changes, gitchange.Change{Kind: kind, Action: action})
	}
	alone := len(others) == 0
	switch {
	case removes && packs && !d.undoing:
		add(gitchange.Objects, gitchange.Packed)
	case removes && adds && d.undoing && alone:
		add(gitchange.Objects, gitchange.Changed)
	case removes && (alone || !d.undoing):
		add(gitchange.Objects, gitchange.Deleted)
	case adds && alone:
		add(gitchange.Objects, gitchange.Created)
	}
	if alone && !d.undoing && d.changed[packedRefs].After != nil {
		add(gitchange.Refs, gitchange.Packed)
	}
	if !d.undoing && d.erasesReflog() {
		add(gitchange.Reflog, gitchange.Deleted)
	}
	if alone && changes == nil && first.Kind != "" {
		if first.Kind == gitchange.Branch || first.Kind == gitchange.Tag || first.Kind == gitchange.RemoteBranch || first.Kind == gitchange.Ref {
			first = gitchange.Change{Kind: gitchange.Refs} // The ref is where it was, and only its file differs.
		}
		first.Action = gitchange.Changed
		changes = append(changes, first)
	}
	return changes
}

func (d *description) erasesReflog() bool {
	if d.touches(tablesList) && d.before.ref("HEAD") == d.after.ref("HEAD") { // A move of HEAD is logged, so the logs need not be read then.
		return len(d.after.logged("HEAD")) == 0 && len(d.before.logged("HEAD")) > 0
	}
	log := d.changed["logs/HEAD"]
	return log.Before.IsFile() && log.Before.Content.Size > 0 && (!log.After.IsFile() || log.After.Content.Size == 0)
}

// CommitAt returns the commit that a ref of the repository in the directory dir leads to.
func CommitAt(draft *tree.Draft, dir, ref string) gitchange.Commit {
	r := &repository{Draft: draft, dir: dir}
	a := newAncestry(r, r)
	defer a.close()
	return a.commit(r.ref(ref))
}
