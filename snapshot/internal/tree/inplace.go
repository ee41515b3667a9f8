package tree

import (
	"bytes"
	"io"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

const comparedAtOnce = 64 << 10

// Extends reports whether c is old with more at its end. Both must be saved in blobs.
func (c Content) Extends(old Content, blobs *blob.Store) bool {
	if c.Size <= old.Size || c.Sparse != nil || old.Sparse != nil || c.SavedFrom() != old.SavedFrom() {
		return false
	}
	ours, theirs := c.Reader(blobs), old.Reader(blobs)
	defer ours.Close()
	defer theirs.Close()
	// Equal chunks need not be read.
	for i := 0; i < min(len(c.Chunks), len(old.Chunks)) && c.Chunks[i] == old.Chunks[i]; i++ {
		theirs.offset = c.Chunks[i].Offset
	}
	for theirs.offset = max(theirs.offset, old.SavedFrom()); theirs.offset < old.Size; {
		a, errA := ours.at(theirs.offset)
		b, errB := theirs.at(theirs.offset)
		size := min(len(a), len(b))
		if errA != nil || errB != nil || !bytes.Equal(a[:size], b[:size]) {
			return false
		}
		theirs.offset += int64(size)
	}
	return true
}

// Check reads the content from an offset on, and fails if the store cannot give it.
func (c Content) Check(from int64, blobs *blob.Store) error {
	return c.CopyFrom(max(from, c.SavedFrom()), io.Discard, blobs)
}

// CopyFrom writes the content from an offset on to w.
func (c Content) CopyFrom(from int64, w io.Writer, blobs *blob.Store) error {
	reader := c.Reader(blobs)
	defer reader.Close()
	reader.offset = from
	_, err := io.Copy(w, reader)
	return err
}

// AppendTo adds the content from an offset on to the end of a file.
func (c Content) AppendTo(file *safefs.Node, from int64, blobs *blob.Store) error {
	reader := c.Reader(blobs)
	defer reader.Close()
	// A short addition is one write, so that another writer's line cannot land inside it.
	buffer := make([]byte, min(c.Size-from, blob.MaxSize))
	for reader.offset = from; reader.offset < c.Size; {
		piece := buffer[:min(int64(len(buffer)), c.Size-reader.offset)]
		if _, err := io.ReadFull(reader, piece); err != nil {
			return err
		}
		if err := file.Append(piece); err != nil {
			return err
		}
	}
	return nil
}

// SameSizeAndTime reports whether stat shows no sign of a write since the file was as e describes it.
func (e *Entry) SameSizeAndTime(stat *unix.Stat_t) bool {
	return stat.Size == e.Content.Size && timeOf(stat.Mtim) == e.Mtime
}

// IsHalfWritten reports whether a file could be what a crash left of an overwrite:
// each byte is the old one, the new one, or a zero that never reached the disk.
func (c Change) IsHalfWritten(file *safefs.Node, blobs *blob.Store) bool {
	before, after := c.Before.Content, c.After.Content
	stat, err := file.Info()
	if err != nil || stat.Size < min(before.Size, after.Size) || stat.Size > max(before.Size, after.Size) {
		return false
	}
	oldReader, newReader := before.Reader(blobs), after.Reader(blobs)
	defer oldReader.Close()
	defer newReader.Close()
	var found, old, wanted [comparedAtOnce]byte
	oldReader.offset, newReader.offset = after.SavedFrom(), after.SavedFrom()
	for offset := after.SavedFrom(); offset < stat.Size; offset += comparedAtOnce {
		size, _ := file.ReadAt(found[:], offset)
		oldSize, _ := io.ReadFull(oldReader, old[:])
		newSize, _ := io.ReadFull(newReader, wanted[:])
		for i, b := range found[:size] {
			if b != 0 && (i >= oldSize || b != old[i]) && (i >= newSize || b != wanted[i]) {
				return false
			}
		}
	}
	return true
}
