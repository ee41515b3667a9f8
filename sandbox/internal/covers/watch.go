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
	return watch(c.roots, func() []string { return slices.Concat(c.hidden, c.readOnly) }, replacements, done, renew)
}

const replacements = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_DELETE

func watch(roots []string, names func() []string, mask uint32, done <-chan struct{}, renew func()) error {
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
		if raw.Control(func(fd uintptr) { err = watchParents(int(fd), roots, names(), mask) }) != nil || err != nil {
			return err
		}
		renew()
		if _, err := events.Read(buffer); err != nil {
			return nil //nolint:nilerr // The file was closed, since the command has ended.
		}
	}
}

// watchParents watches the directories between each path and its root, since replacing any of them replaces the path.
func watchParents(inotify int, roots, names []string, mask uint32) error {
	seen := map[string]bool{}
	for _, name := range names {
		for dir := path.Dir(name); !seen[dir] && safefs.WithinAny(dir, roots); dir = path.Dir(dir) {
			seen[dir] = true
			if _, err := unix.InotifyAddWatch(inotify, dir, mask|unix.IN_ONLYDIR); err != nil && !safefs.IsMissing(err) {
				return err
			}
		}
	}
	return nil
}
