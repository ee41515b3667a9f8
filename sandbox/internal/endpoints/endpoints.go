// Package endpoints tells the FIFOs and sockets that a task's commands made from those of the host.
package endpoints

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Set remembers when each path was made. It is safe for concurrent use.
type Set struct{ madeAt sync.Map }

// Making is called before the system call that makes a FIFO or socket.
func (e *Set) Making(absolute string) { e.madeAt.Store(absolute, time.Now()) }

// Moved updates the set after a rename, which may be of a directory above a FIFO or socket.
func (e *Set) Moved(source, absolute string) {
	moved := map[string]time.Time{}
	for name, at := range e.madeAt.Range {
		if name := name.(string); safefs.Within(name, source) {
			moved[absolute+name[len(source):]] = at.(time.Time)
		}
	}
	for name, at := range moved {
		e.madeAt.Store(name, at)
	}
}

// Removing forgets a path.
func (e *Set) Removing(absolute string) { e.madeAt.Delete(absolute) }

// Has reports whether a command made what is at a path. The birth time shows if one of the host's has taken its place.
func (e *Set) Has(absolute string) bool {
	// A birth time can lag behind the clock by one tick.
	const longestCall, tick = 2 * time.Second, 20 * time.Millisecond
	at, was := e.madeAt.Load(absolute)
	var stat unix.Statx_t
	if !was || unix.Statx(unix.AT_FDCWD, absolute, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil {
		return false
	}
	delay := time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).Sub(at.(time.Time))
	return stat.Mask&unix.STATX_BTIME == 0 || -tick < delay && delay < longestCall
}
