package safefs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// HasWriter reports whether any process has the regular file open for writing.
func (n *Node) HasWriter() bool {
	defer n.Readmit()
	return !n.ExcludeWriters()
}

// OpenElsewhere reports whether the regular file is open besides this handle.
func (n *Node) OpenElsewhere() bool {
	defer n.Readmit()
	return !n.ExcludeAll()
}

// ExcludeWriters takes a read lease, so that a program which opens the file for writing
// waits until Readmit. It returns false if one has it open, or is waiting already.
func (n *Node) ExcludeWriters() bool { return n.lease(unix.F_RDLCK) }

// ExcludeAll is like ExcludeWriters, but makes readers wait too. This handle may be open for writing.
func (n *Node) ExcludeAll() bool { return n.lease(unix.F_WRLCK) }

// Readmit gives up the lease, if there is one.
func (n *Node) Readmit() { n.lease(unix.F_UNLCK) }

// lease counts only EAGAIN as a refusal, since there are no leases on another owner's files.
func (n *Node) lease(kind int) bool {
	_, err := unix.FcntlInt(uintptr(n.fd), unix.F_SETLEASE, kind)
	return !errors.Is(err, unix.EAGAIN)
}

// Locked reports whether someone holds a lock of either kind on the regular file.
func (n *Node) Locked() bool { return n.HasRecordLock() || n.FlockWouldWait(unix.LOCK_EX) }

// HasRecordLock reports whether someone has locked a part of the file with fcntl.
func (n *Node) HasRecordLock() bool {
	holder := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(uintptr(n.fd), unix.F_OFD_GETLK, &holder) == nil && holder.Type != unix.F_UNLCK
}

// FlockWouldWait reports whether someone's flock is in the way of LOCK_SH or LOCK_EX.
func (n *Node) FlockWouldWait(kind int) bool {
	defer func() { _ = unix.Flock(n.fd, unix.LOCK_UN) }()
	return errors.Is(unix.Flock(n.fd, kind|unix.LOCK_NB), unix.EWOULDBLOCK)
}
