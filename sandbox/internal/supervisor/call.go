package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
)

// Call is a system call that waits for an answer.
type Call struct {
	notification
	listener int
	deep     *deepNames
}

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	Number int32
	_      uint32
	_      uint64
	Args   [6]uint64
}

// Answer is what becomes of a call.
type Answer struct {
	// The fields match struct seccomp_notif_resp.
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Proceed lets the kernel carry the call out.
var Proceed = Answer{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

// Result ends the call with 0, or with the error's errno.
func Result(err error) Answer {
	if err == nil {
		return Answer{}
	}
	errno, isErrno := errors.AsType[unix.Errno](err)
	if !isErrno {
		errno = unix.EIO
	}
	return Answer{errno: -int32(errno)}
}

func ioctl[T notification | Answer | uint64](listener int, request uintptr, argument *T) bool {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(unsafe.Pointer(argument)))
		// Retrying the receive could block, so the loop goes back to the poll.
		if errno != unix.EINTR || request == unix.SECCOMP_IOCTL_NOTIF_RECV {
			return errno == 0
		}
	}
}

func receive(listener int, deep *deepNames) *Call {
	if call := (&Call{listener: listener, deep: deep}); ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call.notification) {
		return call
	}
	return nil
}

// errCallerGone means that what was read of a caller may be another process's.
var errCallerGone = unix.ESRCH

// isWaiting reports whether the caller is still in this call. It must follow each reading of the
// caller's memory or /proc entries: once a thread has died, its ID can name any process on the host.
func (c *Call) isWaiting() bool { return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id) }

// decide fails a call whose handler panics, so that its caller neither hangs nor goes on unrecorded.
func decide(call *Call, handle func(*Call) Answer) (answer Answer) {
	err := panics.Catch(func() error {
		answer = handle(call)
		return nil
	})
	if err != nil {
		return Result(err)
	}
	return answer
}

// Serve answers calls until the last process under the filter is gone. It closes listener.
func Serve(listener int, handle func(*Call) Answer) {
	// From Linux 6.6, this flag switches the CPU directly between the caller and the supervisor.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	var turns sync.WaitGroup
	turns.Add(1)
	takeTurn(listener, handle, &turns, new(deepNames))
	turns.Wait()
	_ = unix.Close(listener)
}

// takeTurn answers on the thread that was woken, which is quickest. When an answer
// is slow, another goroutine takes over: a signal can interrupt a call that has not been taken up.
func takeTurn(listener int, handle func(*Call) Answer, turns *sync.WaitGroup, deep *deepNames) {
	const patience = 2 * time.Millisecond
	defer turns.Done()
	turns.Add(1)
	relief := time.AfterFunc(time.Duration(math.MaxInt64), func() { takeTurn(listener, handle, turns, deep) })
	for calls := 0; ; calls++ {
		ready, open := await(listener, calls >= busyCalls)
		if !open {
			relief.Stop()
			turns.Done()
			return
		}
		if !ready {
			continue
		}
		// Either ioctl fails only if the caller has been killed or interrupted meanwhile.
		if call := receive(listener, deep); call != nil {
			relief.Reset(patience)
			answer := decide(call, handle)
			stillOurs := relief.Stop()
			answer.id = call.id
			if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &answer); !stillOurs {
				return
			}
		}
	}
}

// Thread returns the caller's ID on the host.
func (c *Call) Thread() uint32 { return c.thread }

// Program returns the name that the caller goes by, which it can choose freely.
func (c *Call) Program() string {
	name, _ := os.ReadFile(c.Proc("comm"))
	return string(bytes.TrimSuffix(name, []byte("\n")))
}

// MayBeUnfinished reports whether the caller is still in the call, or, if recent, could be.
func (c *Call) MayBeUnfinished(recent bool) bool {
	state, _ := os.ReadFile(c.Proc("syscall"))
	return bytes.HasPrefix(state, fmt.Appendf(nil, "%d %#x ", c.Number, c.Args[0])) || recent && bytes.HasPrefix(state, []byte("running"))
}

// Proc returns the path of an entry in the calling thread's /proc directory.
func (c *Call) Proc(entry string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + entry }

// Memory reads up to size bytes of the caller's memory, which its other threads can still change.
func (c *Call) Memory(address uint64, size int) []byte {
	if size <= 0 {
		return nil
	}
	buffer := make([]byte, size)
	read, _ := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{{Base: &buffer[0], Len: uint64(size)}}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	if !c.isWaiting() {
		return nil
	}
	return buffer[:max(read, 0)]
}

// Descriptor returns a copy of one of the caller's descriptors.
func (c *Call) Descriptor(number uint64) (int, error) {
	pidfd, err := unix.PidfdOpen(int(c.thread), 0)
	if err != nil {
		// Only a process's first thread has a pidfd.
		status, _ := os.ReadFile(c.Proc("status"))
		_, rest, _ := bytes.Cut(status, []byte("\nTgid:\t"))
		first, _, _ := bytes.Cut(rest, []byte("\n"))
		pid, _ := strconv.Atoi(string(first))
		if pidfd, err = unix.PidfdOpen(pid, 0); err != nil {
			return -1, err
		}
	}
	defer func() { _ = unix.Close(pidfd) }()
	if !c.isWaiting() {
		return -1, errCallerGone
	}
	return unix.PidfdGetfd(pidfd, int(int32(number)), 0)
}
