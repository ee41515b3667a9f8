package apply

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/tree"
)

// checkOverwrites reads the new content once, so that damage is found before the intent.
func (r *run) checkOverwrites() error {
	for _, change := range r.overwrites {
		reader := change.After.Content.Reader(r.Blobs)
		_, err := io.Copy(io.Discard, reader)
		if reader.Close(); err != nil {
			return err
		}
	}
	return nil
}

// overwrite takes the inode at a change's path from one content, which may be unknown, to another.
func (r *run) overwrite(m mover, change tree.Change, from tree.Content, to *tree.Entry) error {
	parent, name, err := m.workspace.Parent(change.Path)
	var file *safefs.Node
	if err == nil {
		file, err = parent.OpenForWriting(name)
	}
	if safefs.IsMissing(err) {
		return changedMeanwhile(change.Path)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if stat, err := file.Info(); err != nil || stat.Ino != change.Before.Seen.Inode || stat.Nlink != 1 {
		return changedMeanwhile(change.Path)
	}
	if err := to.Content.WriteOver(file, from, r.Blobs); err != nil {
		return err
	}
	// Only its owner can set the attributes and times of a file.
	if err := r.Owners.Restore(file, to); err != nil && (!to.Foreign || !errors.Is(err, unix.EPERM)) {
		return err
	}
	return file.Sync()
}

// announceWrites makes the events of a write for the files that were renamed into
// place, since many watchers wait for those alone. It changes nothing.
func (r *run) announceWrites() {
	workspace := r.Root.Cursor()
	defer workspace.Close()
	for _, s := range r.swaps[:min(len(r.swaps), syncEachLimit)] {
		// A program that is open for writing cannot be started.
		if change := s.changes[0]; change.After.IsFile() && change.After.Mode&0o111 == 0 && change.After.Shared == nil && change.Twin == "" {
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
