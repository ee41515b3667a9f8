package covers

import (
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Watch calls renew whenever a cover may have been lost or be needed, until done is closed.
// After an error, such as the user's limit on inotify, the caller must poll instead.
func (c *Set) Watch(done <-chan struct{}, renew func()) error {
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return err
	}
	events, failed := os.NewFile(uintptr(inotify), "inotify"), make(chan struct{})
	defer close(failed)
	go func() {
		select {
		case <-done:
		case <-failed:
		}
		_ = events.Close()
	}()
	raw, _ := events.SyscallConn() // This fails only for a nil file.
	for buffer := make([]byte, 64<<10); ; {
		if raw.Control(func(fd uintptr) { err = c.watchParents(int(fd)) }) != nil || err != nil {
			return err
		}
		renew()
		if _, err := events.Read(buffer); err != nil {
			return nil //nolint:nilerr // The file was closed, since the command has ended.
		}
	}
}

// watchParents watches the directories between each path and its root, since replacing any of them replaces the path.
func (c *Set) watchParents(inotify int) error {
	seen := map[string]bool{}
	for _, name := range slices.Concat(c.hidden, c.readOnly) {
		for dir := path.Dir(name); !seen[dir] && safefs.WithinAny(dir, c.roots); dir = path.Dir(dir) {
			seen[dir] = true
			if _, err := unix.InotifyAddWatch(inotify, dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_DELETE|unix.IN_ONLYDIR); err != nil && !safefs.IsMissing(err) {
				return err
			}
		}
	}
	return nil
}
