package overlay

import (
	"golang.org/x/sys/unix"

	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// StandIn is as in package snapshot.
type StandIn struct {
	Mode    uint32
	Content []byte
}

// startFromStandIn makes a change start from what the command was shown, if that was not the real file. The real one is then never read.
func (l *Layer) startFromStandIn(c *candidate) error {
	if l.StandInAt == nil || c.Before.IsDir() {
		return nil
	}
	shown, found := l.StandInAt(c.Path)
	if !found {
		return nil
	}
	hosts := c.Before
	if c.Before = nil; shown.Mode == 0 {
		return nil
	}
	content, err := tree.SaveBytes(nil, shown.Content)
	c.Before = &tree.Entry{Mode: unix.S_IFREG | shown.Mode, Content: content, Hashed: true, Atime: l.Start, Mtime: l.Start}
	switch {
	case hosts.IsFile():
		c.Before.UID, c.Before.GID, c.Before.Foreign = hosts.UID, hosts.GID, hosts.Foreign
		if c.Before.SetXattrs(hosts.More().Xattrs); c.After.IsFile() {
			after := *c.After.WithAttributesOf(c.Before) // A stand-in has only the mode of the real file.
			after.Mode = c.After.Mode
			c.After = &after
		}
	case c.After != nil:
		c.Before.UID, c.Before.GID = c.After.UID, c.After.GID
	}
	if c.After.IsFile() { // A stand-in's times mean nothing, so they alone make no change.
		c.Before.Atime, c.Before.Mtime = c.After.Atime, c.After.Mtime
	}
	if l.standIns == nil {
		l.standIns = map[*tree.Entry][]byte{}
	}
	l.standIns[c.Before] = shown.Content
	return err
}

// finishStandIns keeps a stand-in from being one end of a move, since a move would carry the real file.
func (r *Result) finishStandIns() {
	if len(r.layer.standIns) == 0 {
		return
	}
	paths := map[string]bool{}
	for _, change := range r.Changes {
		if _, is := r.layer.standIns[change.Before]; is {
			paths[change.Path] = true
		}
	}
	for i, change := range r.Changes {
		if paths[change.Path] {
			r.Changes[i].Before.Mtime = r.layer.Start // A later time would read as someone else's edit.
		}
		if paths[change.Path] || paths[change.RenamePair] {
			r.Changes[i].RenamePair = ""
		}
	}
}

// saveStandIn reports whether an entry is a stand-in, and saves it unless blobs is nil.
func (l *Layer) saveStandIn(blobs *blob.Store, entry *tree.Entry) (is bool, err error) {
	content, is := l.standIns[entry]
	if is && blobs != nil {
		_, err = tree.SaveBytes(blobs, content)
	}
	return is, err
}
