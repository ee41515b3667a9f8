// Package trash keeps the last large removal for a moment, as it was renamed out of its
// root, so that a rollback can rename it back instead of building it from the blobs.
package trash

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/apply"
)

const (
	lifetime = 10 * time.Second
	// MostChanges bounds a removal that is kept, since the list of its changes stays in memory.
	MostChanges = 100_000
)

// Item is one removal.
type Item struct {
	*apply.Trash
	Root string
	// Delete removes its files for good. The bin calls it once.
	Delete func()

	expiry *time.Timer
}

// Bin holds at most one item. Its zero value is ready for use.
type Bin struct {
	mu       sync.Mutex
	item     *Item
	deleting sync.WaitGroup
}

// Put keeps an item for a few seconds, in place of the one before.
func (b *Bin) Put(item *Item) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Discard(b.item)
	b.item, item.expiry = item, time.AfterFunc(lifetime, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.item == item {
			b.item = nil
			b.Discard(item)
		}
	})
}

// Take returns the item of a root, or with "" of any root, or nil. The caller must Discard it.
func (b *Bin) Take(root string) *Item {
	b.mu.Lock()
	defer b.mu.Unlock()
	item := b.item
	if item == nil || root != "" && item.Root != root {
		return nil
	}
	b.item = nil
	item.expiry.Stop()
	return item
}

// Discard deletes an item in the background. The item may be nil.
func (b *Bin) Discard(item *Item) {
	if item != nil {
		item.expiry.Stop()
		b.deleting.Go(item.Delete)
	}
}

// Empty deletes the item that is in the bin, before it returns.
func (b *Bin) Empty() {
	if item := b.Take(""); item != nil {
		item.Delete()
	}
}

// Wait returns once all discarded items are deleted.
func (b *Bin) Wait() { b.deleting.Wait() }

// HasRoom reports whether nobody will miss so many bytes and inodes on the volume of dir.
func HasRoom(dir *safefs.Dir, size int64, inodes int) bool {
	var volume unix.Statfs_t
	const share = 20
	return unix.Fstatfs(dir.FD(), &volume) == nil &&
		uint64(size/volume.Bsize)+uint64(inodes) < volume.Bavail/share &&
		(volume.Files == 0 || uint64(inodes) < volume.Ffree/share)
}

// IsWorkedIn reports whether a process's working directory is in dir. Only root's daemon can
// tell, and only root's processes could write there.
func IsWorkedIn(dir string) bool {
	links, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range links {
		if cwd, err := os.Readlink(process + "/cwd"); err == nil && safefs.Within(cwd, dir) {
			return true
		}
	}
	return false
}
