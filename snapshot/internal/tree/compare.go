package tree

import (
	"bytes"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// StartsWith reports whether one file starts with all the bytes and holes of another, while both stay as they are described.
func StartsWith(cursor *safefs.Cursor, name string, entry *Entry, startCursor *safefs.Cursor, startName string, start *Entry) bool {
	file, err := cursor.Open(name, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	other, err := startCursor.Open(startName, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer other.Close()
	size := start.Content.Size
	holes, err := findHoles(file, size)
	otherHoles, otherErr := findHoles(other, size)
	if err != nil || otherErr != nil || entry.Content.Size < size || !slices.Equal(holes, otherHoles) {
		return false
	}
	var workers errgroup.Group
	count := int64(min(runtime.GOMAXPROCS(0), 4))
	from := min(file.SharedStart(other), size) // Where there are reflinks, an overlay's copy is one.
	for i := range count {
		workers.Go(func() error {
			return compare(file, other, Content{Size: size, Sparse: &holes}.data(), Span{Start: from + (size-from)*i/count, End: from + (size-from)*(i+1)/count})
		})
	}
	isUntouched := func(node *safefs.Node, e *Entry) bool {
		stat, err := node.Info()
		return err == nil && e.Untouched(&stat)
	}
	return workers.Wait() == nil && isUntouched(file, entry) && isUntouched(other, start)
}

// compare fails unless two files have the same bytes where their data overlaps a share of them.
func compare(a, b *safefs.Node, data []Span, share Span) error {
	const atOnce = 128 << 10 // Both buffers then stay in the processor's cache.
	ours, theirs := make([]byte, atOnce), make([]byte, atOnce)
	for _, span := range data {
		for offset, end := max(span.Start, share.Start), min(span.End, share.End); offset < end; offset += atOnce {
			size := min(atOnce, end-offset)
			if _, err := a.ReadAt(ours[:size], offset); err != nil {
				return err
			}
			if _, err := b.ReadAt(theirs[:size], offset); err != nil {
				return err
			}
			if !bytes.Equal(ours[:size], theirs[:size]) {
				return io.EOF
			}
		}
	}
	return nil
}
