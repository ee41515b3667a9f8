package overlay

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// largestLog bounds the memory that joining two writers' additions takes.
const largestLog = 64 << 20

// readPart returns the bytes of a file between two offsets, or fewer if it is shorter.
func readPart(root *safefs.Dir, name string, from, to int64) ([]byte, error) {
	cursor := root.Cursor()
	defer cursor.Close()
	file, err := cursor.Open(name, unix.S_IFREG)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, to-from)
	size, err := file.ReadAt(data, from)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:size], err
}

// sharesStart reports whether the upper's file and the real one begin with the same bytes.
func (l *Layer) sharesStart(name string, size int64) bool {
	if size > largestLog {
		return false
	}
	ours, ourErr := readPart(l.Upper, name, 0, size)
	theirs, theirErr := readPart(l.Lower, name, 0, size)
	return ourErr == nil && theirErr == nil && int64(len(ours)) == size && bytes.Equal(ours, theirs)
}

// planJoin reports whether what the command appended to a file can go after the real file's end. If so, join puts it there.
func (r *Result) planJoin(name string, theirs *tree.Entry) bool {
	l := r.layer
	added, appends := l.originals.log(name)
	ours := r.written[name]
	if !appends || !ours.IsFile() || !theirs.IsFile() || theirs.Shared != nil || ours.Content.Size < added.from ||
		max(ours.Content.Size, theirs.Content.Size) > largestLog || !l.sharesStart(name, added.shared) {
		return false
	}
	r.joined[name] = true
	return true
}

// join makes a change add the command's lines to the real file as it is now.
func (r *Result) join(change *tree.Change, blobs *blob.Store) error {
	l := r.layer
	added, _ := l.originals.log(change.Path)
	ours, err := readPart(l.Upper, change.Path, added.from, r.written[change.Path].Content.Size)
	if err != nil {
		return err
	}
	theirs, err := readPart(l.Lower, change.Path, 0, change.Before.Content.Size)
	if err != nil && !safefs.IsMissing(err) { // Applying finds out that the file is gone.
		return err
	}
	before := *change.Before
	before.Hashed, before.Torn = true, false
	if before.Content, err = tree.SaveBytes(blobs, theirs); err != nil {
		return err
	}
	after := before
	after.Mtime = tree.Now()
	if after.Content, err = tree.SaveBytes(blobs, append(theirs, ours...)); err != nil {
		return err
	}
	*change = tree.Change{Path: change.Path, Before: &before, After: &after, Overwrite: len(ours) > 0, Beside: len(ours) > 0}
	return nil
}

func (r *Result) joinLogs(blobs *blob.Store) error {
	for i := 0; i < len(r.Changes) && len(r.joined) > 0; i++ {
		if change := &r.Changes[i]; r.joined[change.Path] && change.After == r.written[change.Path] {
			if err := r.join(change, blobs); err != nil {
				return err
			}
		}
	}
	return nil
}
