package ipc

import "golang.org/x/sys/unix"

// GrowTable makes room for this many descriptors, in the background. In a process with threads, each doubling of the
// kernel's table waits for an RCU grace period of about ten milliseconds, and the call that needs the room would wait too.
func GrowTable(size int) {
	go func() {
		if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, size-1); err == nil {
			_ = unix.Close(fd)
		}
	}()
}
