package mounts

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Watcher tells when a filesystem is gone from every namespace and no open
// file or mapping holds it. That, and nothing less, proves that no process can
// write through it any more.
type Watcher struct {
	inotify int
	file    *os.File
	mu      sync.Mutex
	gone    map[int]func()
}

// StartWatcher returns a watcher with nothing to watch yet.
func StartWatcher() (*Watcher, error) {
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot use inotify (%w), which the sysctl fs.inotify.max_user_instances limits", err)
	}
	w := &Watcher{inotify: inotify, file: os.NewFile(uintptr(inotify), "inotify"), gone: map[int]func(){}}
	go w.read()
	return w, nil
}

// Watch returns a channel that closes when all the mounts' filesystems are gone.
func (w *Watcher) Watch(mounts []int) (<-chan struct{}, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all, left := make(chan struct{}), len(mounts)
	for _, mount := range mounts {
		watch, err := unix.InotifyAddWatch(w.inotify, "/proc/self/fd/"+strconv.Itoa(mount), unix.IN_UNMOUNT)
		if err != nil {
			return nil, fmt.Errorf("cannot watch the overlay (%w); raise the sysctl fs.inotify.max_user_watches", err)
		}
		w.gone[watch] = func() {
			if left--; left == 0 {
				close(all)
			}
		}
	}
	return all, nil
}

// Close stops watching.
func (w *Watcher) Close() { _ = w.file.Close() }

func (w *Watcher) read() {
	buffer := make([]byte, 4096)
	for {
		n, err := w.file.Read(buffer)
		if err != nil {
			return
		}
		w.mu.Lock()
		// These events carry no name, so all have one size.
		for at := 0; at < n; at += unix.SizeofInotifyEvent {
			watch, mask := int(binary.NativeEndian.Uint32(buffer[at:])), binary.NativeEndian.Uint32(buffer[at+4:])
			if gone := w.gone[watch]; gone != nil && mask&unix.IN_UNMOUNT != 0 {
				gone()
				delete(w.gone, watch)
			}
		}
		w.mu.Unlock()
	}
}
