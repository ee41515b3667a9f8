package apply

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// checkOverwrites reads the new content once, so that damage is found before the intent.
func (r *run) checkOverwrites() error {
	for _, change := range r.overwrites {
		from := int64(0)
		if change.After.Content.Extends(change.Before.Content, r.Blobs) {
			r.appends[change.Path], from = true, change.Before.Content.Size
		}
		if err := change.After.Content.Check(from, r.Blobs); err != nil {
			return err
		}
	}
	return nil
}

// overwrite puts a change's content into the inode that is there.
func (r *run) overwrite(workspace *safefs.Cursor, change tree.Change) error {
	file, err := r.openToOverwrite(workspace, change)
	if err != nil {
		return err
	}
	before, after := change.Before.Content, change.After.Content
	if r.appends[change.Path] {
		r.overwritten++
		err = after.AppendTo(file, before.Size, r.Blobs)
	} else if err = checkOpen(file, change); err == nil { // The check is repeated, since a reader may have prevented the lease.
		r.overwritten++
		err = after.WriteOver(file, before, r.Blobs)
	}
	if err == nil {
		err = r.finishOverwrite(file, change.After)
	}
	if r.closeFile(change.Path); err == nil {
		r.completed++
	}
	return err
}

func (r *run) finishOverwrite(file *safefs.Node, entry *tree.Entry) error {
	// Only its owner can set the attributes and times of a file.
	if err := r.Owners.Restore(file, entry); err != nil && (!entry.Foreign || !errors.Is(err, unix.EPERM)) {
		return err
	}
	file.Readmit()
	return file.Sync()
}

// undoOverwrite fails rather than destroy what someone has written since the overwrite began.
func (r *run) undoOverwrite(workspace *safefs.Cursor, change tree.Change, completed bool) error {
	file, err := openForWriting(workspace, change)
	if errors.As(err, new(*ConflictError)) {
		return nil // Someone has replaced the file, so there is nothing to undo.
	} else if err != nil {
		return err
	}
	defer file.Close()
	defer file.Readmit()
	file.ExcludeAll()
	if stat, err := file.Info(); err != nil || completed && !change.After.Foreign && !change.After.SameSizeAndTime(&stat) || !change.IsHalfWritten(file, r.Blobs) {
		return cmp.Or(err, changedMeanwhile(change.Path))
	}
	if r.appends[change.Path] {
		err = file.Truncate(change.Before.Content.Size)
	} else {
		err = change.Before.Content.WriteOver(file, tree.Content{}, r.Blobs)
	}
	if err != nil {
		return err
	}
	return r.finishOverwrite(file, change.Before)
}

// announceWrites makes the events of a write for the files that were renamed into
// place, since many watchers wait for those alone. It changes nothing.
func (r *run) announceWrites() {
	workspace := r.Root.Cursor()
	defer workspace.Close()
	for _, s := range r.swaps[:min(len(r.swaps), syncEachLimit)] {
		// A program that is open for writing cannot be started.
		if change := s.changes[0]; change.After.IsFile() && change.After.Mode&0o111 == 0 && change.After.Shared == nil && change.RenamePair == "" {
			if parent, name, err := workspace.Parent(change.Path); err == nil {
				if file, err := parent.OpenForWriting(name); err == nil {
					if stat, err := file.Info(); err == nil {
						_ = file.SetTimes(unix.Timespec{Nsec: unix.UTIME_OMIT}, stat.Mtim)
					}
					file.Close()
				}
			}
		}
	}
}
