package sandbox

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// endpoints remembers the FIFOs and sockets that a task's commands have made. It is safe for concurrent use.
type endpoints struct{ madeAt sync.Map }

// making comes before a call that makes one.
func (e *endpoints) making(absolute string) { e.madeAt.Store(absolute, time.Now()) }

func (e *endpoints) moved(source, absolute string) {
	if at, was := e.madeAt.Load(source); was {
		e.madeAt.Store(absolute, at)
	}
}

func (e *endpoints) removing(absolute string) { e.madeAt.Delete(absolute) }

// has tells by the birth time whether what is at a real path is still the one that was made, and not the host's successor.
func (e *endpoints) has(absolute string) bool {
	const longestCall = 2 * time.Second
	at, was := e.madeAt.Load(absolute)
	var stat unix.Statx_t
	if !was || unix.Statx(unix.AT_FDCWD, absolute, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil {
		return false
	}
	return stat.Mask&unix.STATX_BTIME == 0 || time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).Sub(at.(time.Time)) < longestCall
}
