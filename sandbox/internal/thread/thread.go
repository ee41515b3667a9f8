// Package thread runs code in other namespaces than the process's.
package thread

import (
	"runtime"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
)

// Run calls work on a thread that ends with it, so work may change the thread's
// namespaces and root. Goroutines that it starts do not share them.
func Run(work func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- panics.Catch(work)
			return
		}
		// The main thread is /proc/self and cannot end. Keeping it locked here makes the retry use another thread.
		defer runtime.UnlockOSThread()
		done <- Run(work)
	}()
	return <-done
}

// WithOwnMounts is Run in a copy of the process's mount namespace, where even an
// ordinary user's daemon may mount.
func WithOwnMounts(work func() error) error {
	return Run(func() error {
		if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
			return err
		}
		return work()
	})
}

// Mounter is a thread that stays in its copy of the mount namespace, since making one takes longer than a mount.
type Mounter chan func()

// StartMounter copies the mounts as they are now. Close the channel to end it.
func StartMounter() (Mounter, error) {
	m, started := make(Mounter), make(chan error, 2)
	go func() {
		started <- WithOwnMounts(func() error {
			started <- nil
			for work := range m {
				work()
			}
			return nil
		})
	}()
	return m, <-started
}

// Do calls work on the thread, which work must leave as it is.
func (m Mounter) Do(work func() error) error {
	done := make(chan error, 1)
	m <- func() { done <- panics.Catch(work) }
	return <-done
}

// InNetwork is Run in a network namespace. Sockets made there stay in it.
func InNetwork(namespace int, work func() error) error {
	return Run(func() error {
		if err := unix.Setns(namespace, unix.CLONE_NEWNET); err != nil {
			return err
		}
		return work()
	})
}

// Namespace opens the calling thread's namespace of a kind, such as "mnt".
func Namespace(kind string) (int, error) {
	return unix.Open("/proc/thread-self/ns/"+kind, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// CopyMounts moves the calling thread to a new copy of a mount namespace, which it returns.
func CopyMounts(namespace int) (int, error) {
	// The namespace's own /proc may not show this process.
	own, err := unix.Open("/proc/thread-self/ns", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(own) }()
	if err := unix.Setns(namespace, unix.CLONE_NEWNS); err != nil {
		return -1, err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return -1, err
	}
	return unix.Openat(own, "mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// WithoutCapabilities calls work with no more rights than a command has.
func WithoutCapabilities(work func() error) error {
	runtime.LockOSThread()
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var own [2]unix.CapUserData
	err := unix.Capget(header, &own[0])
	if none := own; err == nil {
		none[0].Effective, none[1].Effective = 0, 0
		err = unix.Capset(header, &none[0])
	}
	if err == nil {
		err = panics.Catch(work)
		if unix.Capset(header, &own[0]) != nil {
			return err // The thread has lost its capabilities, so it stays locked and ends with the goroutine.
		}
	}
	runtime.UnlockOSThread()
	return err
}
