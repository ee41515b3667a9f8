package tree

import (
	"cmp"
	"io"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

// SaveUnread readies a draft's changes for apply. Where they do more with unread bytes than leave them in their
// inode, it reads those from the real files after all. Of a file that is only resized, it saves the end.
func SaveUnread(blobs *blob.Store, root *safefs.Dir, changes []Change) error {
	cursor := root.Cursor()
	defer cursor.Close()
	for i := range changes {
		change := &changes[i]
		if change.LinkTo != "" && !staysLinked(root, changes, *change) {
			change.LinkTo = ""
		}
		if !change.After.IsUnread() || !change.NeedsContent() {
			continue
		}
		if resized, err := change.saveEnd(blobs, cursor); err != nil {
			return err
		} else if resized {
			continue
		}
		change.After = new(*change.After)
		if err := change.After.readWhole(blobs, cursor); err != nil {
			return err
		}
	}
	return nil
}

// staysLinked reports whether the other name of a change's file is there, and is left alone.
func staysLinked(root *safefs.Dir, changes []Change, change Change) bool {
	entry := cmp.Or(change.After, change.Before)
	_, changed := Find(changes, change.LinkTo)
	return !changed && entry.IsUnread() && (change.Before == nil || change.After == nil) && len(root.Having(entry.Content.inode(), []string{change.LinkTo})) > 0
}

// saveEnd reports whether the file that is there has the new content's unread start. If so, it saves the rest of that file.
func (c *Change) saveEnd(blobs *blob.Store, cursor *safefs.Cursor) (bool, error) {
	unread := c.After.Content.Unread
	if !c.Before.IsFile() || unread.Origin != c.Path || c.Before.Shared != nil || c.After.Shared != nil || c.Before.Content.Size < unread.Size {
		return false, nil
	}
	before := *c.Before
	saved, err := before.LeaveUnread(blobs, cursor, c.Path, unread.Size, c.After.Content.inode())
	if saved = saved && before.Content.startsLike(c.After.Content); saved {
		c.Before, c.Overwrite = &before, true
	}
	return saved, err
}

// readWhole saves an entry's unread start from its origin.
func (e *Entry) readWhole(blobs *blob.Store, cursor *safefs.Cursor) error {
	content := e.Content
	if content.Unread.Origin == "" {
		return blob.ErrUnavailable
	}
	file, err := cursor.Open(content.Unread.Origin, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer file.Close()
	holes, err := findHoles(file, content.Unread.Size)
	if err == nil {
		content, err = splice(blobs, Content{Sparse: &holes}, file, content)
	}
	if err == nil {
		e.Content = content
	}
	return err
}

// splice saves the content end, with its unread start taken from a file that has the content start. What is unread there stays so.
func splice(blobs *blob.Store, start Content, file io.ReaderAt, end Content) (Content, error) {
	rest := end.Reader(blobs)
	defer rest.Close()
	chunks, err := chunksOf(blobs, joined{file, rest}, start.SavedFrom(), end.Size)
	spliced := Content{Size: end.Size, Unread: start.Unread, Chunks: chunks}
	if start.Unread != nil {
		spliced.Chunks = append([]Chunk{start.Chunks[0]}, chunks...)
	}
	var holes []Span
	for _, hole := range start.Holes() {
		if hole.End = min(hole.End, end.Unread.Size); hole.Start < hole.End {
			holes = append(holes, hole)
		}
	}
	if holes != nil {
		spliced.Sparse = &holes
	}
	return spliced, err
}

// joined reads a content's unread start from a file, and the rest from the store.
type joined struct {
	start io.ReaderAt
	rest  *Reader
}

func (j joined) ReadAt(buffer []byte, offset int64) (done int, err error) {
	if size := min(int64(len(buffer)), j.rest.content.SavedFrom()-offset); size > 0 {
		if done, err = j.start.ReadAt(buffer[:size], offset); err != nil {
			return done, err
		}
	}
	j.rest.offset = offset + int64(done)
	more, err := io.ReadFull(j.rest, buffer[done:])
	return done + more, err
}
