package shadow

import (
	"encoding/binary"
	"errors"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	nameEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_ONLYDIR | unix.IN_MASK_ADD
	hostEvents = nameEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_DONT_FOLLOW
	// mostPending bounds the memory of a tracker that is not asked for a long time.
	mostPending = 20_000
)

// side is what a watched directory is to a tracker.
type side uint8

const (
	inTree  side = iota
	onHost       // The directory is on both sides.
	covered      // The host's directory lies at or below something that hides all of it.
)

// watch is one tracker's interest in one directory.
type watch struct {
	tracker    *Tracker
	name       string
	side       side
	descriptor int32
}

// queue is an inotify instance. It has no reader of its own, so it wakes nobody while no command runs.
type queue struct {
	mu      sync.Mutex
	fd      int
	watches map[int32]map[*watch]bool
	buffer  [16 << 10]byte
}

// events serves all trackers, since a user gets few inotify instances.
var events = sync.OnceValue(func() *queue {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // Without one, every watch fails.
	return &queue{fd: fd, watches: map[int32]map[*watch]bool{}}
})

// add starts a watch. If it cannot, the tracker looks at everything again next time.
func (q *queue) add(w *watch, dir string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	mask := uint32(hostEvents)
	if w.side == inTree {
		mask = nameEvents
	}
	descriptor, err := unix.InotifyAddWatch(q.fd, dir, mask)
	if w.descriptor = int32(descriptor); err != nil {
		w.tracker.missed = w.tracker.missed || !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.ENOENT)
		return
	}
	if q.watches[w.descriptor] == nil {
		q.watches[w.descriptor] = map[*watch]bool{}
	}
	q.watches[w.descriptor][w] = true
}

func (q *queue) remove(watches []*watch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range watches {
		others := q.watches[w.descriptor]
		if delete(others, w); others != nil && len(others) == 0 {
			delete(q.watches, w.descriptor)
			_, _ = unix.InotifyRmWatch(q.fd, uint32(w.descriptor)) // It is gone already if its directory is.
		}
	}
}

// take returns the paths that have had events since the last call, each with whether the host changed it
// after the tree did. It also reports whether some events were missed.
func (q *queue) take(t *Tracker) (pending map[string]bool, missed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		size, err := unix.Read(q.fd, q.buffer[:])
		if err != nil || size <= 0 {
			break
		}
		for rest := q.buffer[:size]; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			q.deliver(int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:]), strings.TrimRight(string(rest[unix.SizeofInotifyEvent:end]), "\x00"))
			rest = rest[end:]
		}
	}
	pending, missed, t.pending, t.missed = t.pending, t.missed, nil, false
	return pending, missed
}

func (q *queue) deliver(descriptor int32, mask uint32, name string) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		for _, watches := range q.watches {
			for w := range watches {
				w.tracker.missed = true
			}
		}
	}
	for w := range q.watches[descriptor] {
		t := w.tracker
		if t.pending == nil {
			t.pending = map[string]bool{}
		}
		switch entry := path.Join(w.name, name); {
		case len(t.pending) >= mostPending, mask&unix.IN_IGNORED != 0 && w.name == ".":
			t.missed = true
		case w.side == covered:
			t.pending[w.name] = t.pending[w.name] || mask&(unix.IN_CLOSE_WRITE|unix.IN_IGNORED) == 0
		case name == "":
		case mask&unix.IN_CLOSE_WRITE != 0:
			// This follows a write through a mapping, but also an open that wrote nothing, so the file's times decide.
			if !t.pending[entry] {
				t.pending[entry] = false
			}
		default:
			t.pending[entry] = w.side == onHost
		}
	}
}
