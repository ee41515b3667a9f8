package reconcile

import (
	"path"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/merge"
	"clawrun/snapshot/internal/tree"
)

func (d *Draft) isSetting(name string) bool {
	return d.MergeSetting != nil && safefs.WithinAny(path.Join(d.Path, name), d.Settings)
}

// mergeSetting applies a change to a file as it is now. A file that is missing counts as empty, since the operation that makes it may still be held.
func (d *Draft) mergeSetting(change tree.Change, now *tree.Entry) (_ *tree.Entry, resolved bool, err error) {
	before, after := change.Before, change.After
	if !after.IsFile() || before != nil && !before.IsFile() || now != nil && !now.IsFile() {
		return nil, false, nil
	}
	var seen, present, wanted []byte
	if seen, err = before.Bytes(d.Blobs, merge.Largest); err == nil {
		wanted, err = after.Bytes(d.Blobs, merge.Largest)
	}
	like := *after
	if now != nil && err == nil {
		present, err = d.ReadFile(change.Path, merge.Largest)
		if like = *now; before != nil {
			changed := before.Mode ^ after.Mode
			like.Mode = now.Mode&^changed | after.Mode&changed
		}
	}
	if err != nil {
		return nil, false, err
	}
	text, clean := d.MergeSetting(change.Path, seen, present, wanted)
	if !clean {
		return nil, false, nil
	}
	merged, err := withContent(&like, d.Blobs, text)
	if merged.Mtime = tree.Now(); merged.Equivalent(now) {
		merged = now
	}
	return merged, true, err
}
