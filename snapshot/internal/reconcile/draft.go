package snapshot

import (
	"errors"
	"path"

	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/merge"
	"clawrun/snapshot/internal/tree"
)

// withRefreshes marks the saved changes to git indexes that stage nothing as incidental.
func (s *Store) withRefreshes(p part) part {
	for i, change := range p.changes {
		if change.Before.IsFile() && change.After.IsFile() && change.NeedsContent() && gitindex.Is(p.root, change.Path) {
			before, after := change.Before.Content.Reader(s.blobs), change.After.Content.Reader(s.blobs)
			p.changes[i].Incidental = gitindex.Same(before, after)
			before.Close()
			after.Close()
		}
	}
	return p
}

// rootDraft is the draft of one root, with its ways past a conflict.
type rootDraft struct {
	*tree.Draft
	root      string
	transient bool
	undoing   bool
	merged    []string
	locator   *gitrepo.Locator
	// sharedIndexes has those in the changes that are being added.
	sharedIndexes map[string]*tree.Entry
}

func (w *Workspace) newDraft(path string) (*rootDraft, error) {
	root, err := w.root(path)
	if err != nil {
		return nil, err
	}
	d := &rootDraft{Draft: &tree.Draft{Root: root, Owners: w.store.owners.In(root), Blobs: w.store.blobs}, root: path}
	d.Resolve = d.resolve
	d.locator = gitrepo.NewLocator(func(name string) bool {
		entry, _ := d.Real().At(name)
		return entry != nil
	})
	return d, nil
}

func (d *rootDraft) resolve(change tree.Change, now *tree.Entry) (after *tree.Entry, resolved bool, err error) {
	gitDir, rest, inGitDir := d.locator.Split(change.Path)
	switch isIndex := gitindex.Is(d.root, change.Path) && now.IsFile(); {
	case d.transient && now == nil, isIndex && change.Incidental, d.undoing && inGitDir && gitrepo.IsBookkeeping(rest, change):
		return now, true, nil
	case inGitDir && !d.Resuming && change.Before.IsFile() && change.Before.Equivalent(change.After):
		return now, true, nil // git wrote it again as it was
	case isIndex && change.NeedsContent():
		after, resolved, err = d.mergeIndex(gitDir, change, now)
	case d.Follow && !inGitDir:
		if after, resolved, err = d.mergeFile(change, now); resolved {
			d.merged = append(d.merged, change.Path)
		}
	}
	if errors.Is(err, tree.ErrTooLarge) {
		err = nil
	}
	return after, resolved, err
}

// versions returns the content of a change's two sides, and of the file that is there.
func (d *rootDraft) versions(change tree.Change, largest int64) (base, ours, theirs []byte, err error) {
	if base, err = change.Before.Bytes(d.Blobs, largest); err == nil {
		theirs, err = change.After.Bytes(d.Blobs, largest)
	}
	if err == nil {
		ours, err = d.ReadFile(change.Path, largest)
	}
	return base, ours, theirs, err
}

// mergeIndex gets past a refresh, and in a rollback also past what was staged for other paths.
func (d *rootDraft) mergeIndex(gitDir string, change tree.Change, now *tree.Entry) (*tree.Entry, bool, error) {
	base, ours, theirs, err := d.versions(change, gitindex.Largest)
	if err != nil {
		return nil, false, err
	}
	isSplit := false // then its shared part may have expired, and the merge needs none
	parse := func(data []byte) *gitindex.Index {
		if data == nil {
			return &gitindex.Index{}
		}
		return gitindex.Load(data, func(shared string) []byte {
			name := path.Join(path.Dir(change.Path), shared)
			isSplit = true
			data, err := d.ReadFile(name, gitindex.Largest)
			if err != nil {
				data, _ = d.sharedIndexes[name].Bytes(d.Blobs, gitindex.Largest) // without it, the index does not merge
			}
			return data
		})
	}
	old, present, wanted := parse(base), parse(ours), parse(theirs)
	switch {
	case old.Same(present) && (!d.undoing || !isSplit):
		return change.After, true, nil
	case !d.undoing || present == nil:
		return nil, false, nil
	}
	merged := gitrepo.MergeIndex(d.Draft, gitDir, old, present, wanted, false)
	if merged == nil && d.Force {
		if merged = gitrepo.MergeIndex(d.Draft, gitDir, old, present, wanted, true); merged != nil {
			d.Forced = append(d.Forced, change.Path)
		}
	}
	if merged == nil {
		return nil, false, nil
	} else if gitindex.Parse(merged).Same(present) {
		return now, true, nil
	}
	// It keeps its time, by which git tells the entries that it must look at again.
	after, err := withContent(now, d.Blobs, merged)
	return after, true, err
}

func withContent(like *tree.Entry, blobs *blob.Store, data []byte) (_ *tree.Entry, err error) {
	entry := *like
	entry.Shared = nil
	entry.Content, err = tree.SaveBytes(blobs, data)
	return &entry, err
}

// mergeFile takes the attributes and the content each from the side that changed them, or merges the text.
func (d *rootDraft) mergeFile(change tree.Change, now *tree.Entry) (*tree.Entry, bool, error) {
	before, after := change.Before, change.After
	if !now.IsFile() || !before.IsFile() || !after.IsFile() {
		return nil, false, nil
	}
	attributes := now
	if now.SameAttributes(before) {
		attributes = after
	} else if !before.SameAttributes(after) && !now.SameAttributes(after) {
		return nil, false, nil
	}
	switch {
	case before.SameData(after), now.SameData(after):
		if attributes.SameAttributes(now) {
			return now, true, nil
		}
		return now.WithAttributesOf(attributes), true, nil
	case now.SameData(before):
		return after.WithAttributesOf(attributes), true, nil
	}
	base, ours, theirs, err := d.versions(change, merge.Largest)
	if err != nil {
		return nil, false, err
	}
	text, clean := merge.Text(base, ours, theirs)
	if !clean {
		return nil, false, nil
	}
	merged, err := withContent(now.WithAttributesOf(attributes), d.Blobs, text)
	if merged.Mtime = tree.Now(); merged.Equivalent(now) {
		merged = now
	}
	return merged, true, err
}
