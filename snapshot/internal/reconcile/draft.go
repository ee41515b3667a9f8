// Package reconcile fits old changes onto a root that has moved on, for a rollback or an approval.
// It merges text files and git indexes, and keeps databases and repositories sound.
package reconcile

import (
	"errors"
	"path"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/merge"
	"clawrun/snapshot/internal/tree"
)

// MarkRefreshes marks the saved changes to git indexes that stage nothing as incidental.
func MarkRefreshes(blobs *blob.Store, root string, changes []tree.Change) {
	for i, change := range changes {
		if change.Before.IsFile() && change.After.IsFile() && change.NeedsContent() && gitindex.Is(root, change.Path) {
			before, after := change.Before.Content.Reader(blobs), change.After.Content.Reader(blobs)
			changes[i].Incidental = gitindex.Same(before, after)
			before.Close()
			after.Close()
		}
	}
}

// Draft is the draft of one root, with its ways past a conflict.
type Draft struct {
	*tree.Draft
	// Path is the root's absolute path.
	Path string
	// Transient means that the root's files are expected to vanish, so a missing one is no conflict.
	Transient bool
	// Undoing means that the changes take an operation back.
	Undoing bool
	// MergeContent, if set, is tried for a file before its lines are merged.
	MergeContent func(name string, base, ours, theirs []byte) (merged []byte, clean bool)
	// MergeSetting, if set, alone merges the files at and below the absolute paths in Settings.
	MergeSetting func(name string, base, ours, theirs []byte) (merged []byte, clean bool)
	Settings     []string
	// Merged lists the files in which later edits were kept.
	Merged []string

	locator *gitrepo.Locator
	// sharedIndexes has git's shared index files in the changes that are being added.
	sharedIndexes map[string]*tree.Entry
}

// NewDraft returns a draft with no changes of the directory root, which is at the absolute path.
func NewDraft(path string, root *safefs.Dir, owners tree.Owners, blobs *blob.Store) *Draft {
	d := &Draft{Draft: &tree.Draft{Root: root, Owners: owners.In(root), Blobs: blobs}, Path: path}
	d.Resolve = d.resolve
	d.locator = gitrepo.NewLocator(func(name string) bool {
		entry, _ := d.Real().At(name)
		return entry != nil
	})
	return d
}

func (d *Draft) resolve(change tree.Change, now *tree.Entry) (after *tree.Entry, resolved bool, err error) {
	gitDir, rest, inGitDir := d.locator.Split(change.Path)
	switch isIndex := gitindex.Is(d.Path, change.Path) && now.IsFile(); {
	case d.Transient && now == nil, isIndex && change.Incidental, d.Undoing && inGitDir && gitrepo.IsBookkeeping(rest, change):
		return now, true, nil
	case inGitDir && !d.Resuming && change.Before.IsFile() && change.Before.Equivalent(change.After):
		return now, true, nil // Git rewrote the file with the same content.
	case isIndex && change.NeedsContent():
		after, resolved, err = d.mergeIndex(gitDir, change, now)
	case !inGitDir && d.isSetting(change.Path):
		after, resolved, err = d.mergeSetting(change, now)
	case d.Follow && (!inGitDir || isEditable(rest)):
		if after, resolved, err = d.mergeFile(change, now); resolved {
			d.Merged = append(d.Merged, change.Path)
		}
	}
	if errors.Is(err, tree.ErrTooLarge) {
		err = nil
	}
	return after, resolved, err
}

// isEditable reports whether a path in a git directory is a text that people edit, and not git's own data.
func isEditable(rest string) bool {
	return rest == "config" || rest == "config.worktree" || rest == "description" || path.Dir(rest) == "hooks" || path.Dir(rest) == "info" && rest != "info/refs"
}

// versions returns the content of a change's two sides, and of the file that is there.
func (d *Draft) versions(change tree.Change, largest int64) (base, ours, theirs []byte, err error) {
	if base, err = change.Before.Bytes(d.Blobs, largest); err == nil {
		theirs, err = change.After.Bytes(d.Blobs, largest)
	}
	if err == nil {
		ours, err = d.ReadFile(change.Path, largest)
	}
	return base, ours, theirs, err
}

// mergeIndex gets past a refresh, and in a rollback also past what was staged for other paths.
func (d *Draft) mergeIndex(gitDir string, change tree.Change, now *tree.Entry) (*tree.Entry, bool, error) {
	base, ours, theirs, err := d.versions(change, gitindex.Largest)
	if err != nil {
		return nil, false, err
	}
	isSplit := false // A split index is merged, not restored, since git may have deleted its shared file.
	parse := func(data []byte) *gitindex.Index {
		if data == nil {
			return &gitindex.Index{}
		}
		return gitindex.Load(data, func(shared string) []byte {
			name := path.Join(path.Dir(change.Path), shared)
			isSplit = true
			data, err := d.ReadFile(name, gitindex.Largest)
			if err != nil {
				data, _ = d.sharedIndexes[name].Bytes(d.Blobs, gitindex.Largest) // Without the shared part, the index does not merge.
			}
			return data
		})
	}
	old, present, wanted := parse(base), parse(ours), parse(theirs)
	switch {
	case old.Same(present) && (!d.Undoing || !isSplit):
		return change.After, true, nil
	case !d.Undoing || present == nil:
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
	// The index keeps its modification time, which git uses to decide which entries to check again.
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
func (d *Draft) mergeFile(change tree.Change, now *tree.Entry) (*tree.Entry, bool, error) {
	before, after := change.Before, change.After
	if before == nil && now.IsFile() && after.IsFile() && d.MergeContent != nil {
		return d.mergeData(change, now, now)
	} else if !now.IsFile() || !before.IsFile() || !after.IsFile() {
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
	return d.mergeData(change, now, attributes)
}

// mergeData merges the content of a file that both sides have changed.
func (d *Draft) mergeData(change tree.Change, now, attributes *tree.Entry) (*tree.Entry, bool, error) {
	base, ours, theirs, err := d.versions(change, merge.Largest)
	if err != nil {
		return nil, false, err
	}
	var text []byte
	var clean bool
	if d.MergeContent != nil {
		text, clean = d.MergeContent(change.Path, base, ours, theirs)
	}
	if !clean && change.Before != nil {
		text, clean = merge.Text(base, ours, theirs)
	}
	if !clean {
		return nil, false, nil
	}
	merged, err := withContent(now.WithAttributesOf(attributes), d.Blobs, text)
	if merged.Mtime = tree.Now(); merged.Equivalent(now) {
		merged = now
	}
	return merged, true, err
}
