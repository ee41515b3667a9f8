package tree

import (
	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

// A small file costs more to open, and to hand to a worker, than to hash. So once
// a capture has had batchFiles of them, a worker takes that many at a time, and reads them too.
const batchFiles = 64

// batch is neighbouring small files below one root.
type batch struct {
	root    *safefs.Dir
	paths   []string
	entries []*Entry
}

// Serial makes the capture do all its work in Add, on one processor.
func (c *Capture) Serial() *Capture {
	c.serial = true
	return c
}

// postpone reports whether it has put a file in a batch.
func (c *Capture) postpone(root *safefs.Dir, path string, entry *Entry) bool {
	if c.serial || entry.Content.Size > blob.MaxSize {
		return false
	} else if c.smallFiles++; c.smallFiles <= batchFiles {
		return false
	}
	if c.batch.root != root || len(c.batch.paths) == batchFiles {
		c.startBatch()
	}
	c.batch = batch{root, append(c.batch.paths, path), append(c.batch.entries, entry)}
	return true
}

func (c *Capture) startBatch() {
	files := c.batch
	if c.batch = (batch{}); len(files.paths) == 0 {
		return
	}
	own := &Capture{blobs: c.blobs, failed: c.failed, lenient: c.lenient, serial: true}
	c.workers.Go(func() (err error) {
		defer panics.Recover(&err)
		cursor := files.root.Cursor()
		defer cursor.Close()
		for i, path := range files.paths {
			own.Add(cursor, path, files.entries[i])
		}
		return own.err
	})
}

// start runs a piece of the work, at once or on a worker.
func (c *Capture) start(work func() error) {
	if !c.serial {
		c.workers.Go(work)
	} else if c.err == nil {
		c.err = work()
	}
}

func (c *Capture) hasFailed() bool { return c.err != nil || c.failed.Err() != nil }
