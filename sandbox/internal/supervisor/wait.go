package supervisor

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// After busyCalls calls, another is likely to come within linger.
	busyCalls = 64
	linger    = 5 * time.Millisecond
)

// lingering is set while a goroutine waits without the scheduler's knowledge. Only one may, so that other work has a processor.
var lingering atomic.Bool

// await waits for a call, or for a signal. It reports false once no process is left to make one.
func await(listener int, busy bool) (ready, open bool) {
	waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	if !busy || !awaitBriefly(&waiting[0]) {
		if _, err := unix.Poll(waiting, -1); err != nil && !errors.Is(err, unix.EINTR) {
			return false, false
		}
	}
	return waiting[0].Revents&unix.POLLIN != 0, waiting[0].Revents&unix.POLLHUP == 0
}

// awaitBriefly reports whether the wait ended early. It keeps the goroutine's processor: the runtime
// would take that away at each wait, and wake two more threads, which costs more than answering a call.
// The runtime's signal for preemption ends the wait, so a garbage collection is not held up.
func awaitBriefly(waiting *unix.PollFd) bool {
	if runtime.GOMAXPROCS(0) == 1 || !lingering.CompareAndSwap(false, true) {
		return false
	}
	defer lingering.Store(false)
	limit := unix.NsecToTimespec(int64(linger))
	ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(waiting)), 1, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	return errno == 0 && ready > 0
}
