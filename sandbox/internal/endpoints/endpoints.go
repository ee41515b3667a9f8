// Package endpoints tells the FIFOs and sockets that a task's commands made from those of the host.
package endpoints

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Set remembers when each path was made. It is safe for concurrent use.
type Set struct{ madeAt sync.Map }

// Making is called before the system call that makes a FIFO or socket.
func (e *Set) Making(absolute string) { e.madeAt.Store(absolute, time.Now()) }

// Moved updates the set after a rename.
func (e *Set) Moved(source, absolute string) {
	if at, was := e.madeAt.Load(source); was {
		e.madeAt.Store(absolute, at)
	}
}

// Removing forgets a path.
func (e *Set) Removing(absolute string) { e.madeAt.Delete(absolute) }

// Has reports whether a command made what is at a path. The birth time shows if the host has replaced it since.
func (e *Set) Has(absolute string) bool {
	const longestCall = 2 * time.Second
	at, was := e.madeAt.Load(absolute)
	var stat unix.Statx_t
	if !was || unix.Statx(unix.AT_FDCWD, absolute, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil {
		return false
	}
	return stat.Mask&unix.STATX_BTIME == 0 || time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).Sub(at.(time.Time)) < longestCall
}
