package tracing

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call has the thread make a system call ahead of its own, and returns the result.
func (t *Thread) Call(number uintptr, first, second uint64) (int, error) {
	if t.saved == nil {
		if err := t.postpone(); err != nil {
			return 0, err
		}
	}
	next := t.saved.again()
	next.setCall(uint64(number), first, second)
	if err := errors.Join(next.write(t.ID), t.step(), t.step(), next.read(t.ID)); err != nil {
		return 0, err
	}
	const lastErrno = 4095
	if result := next.result(); result < 0 && result >= -lastErrno {
		return 0, unix.Errno(-result)
	}
	return int(next.result()), nil
}

// postpone takes the thread past the call that it is entering, without making it. No signal handler may run until it is restored.
func (t *Thread) postpone() error {
	saved, all := new(registers), ^uint64(0)
	if err := errors.Join(saved.read(t.ID), t.signalMask(unix.PTRACE_GETSIGMASK, &t.blocked)); err != nil {
		return err
	}
	t.saved = saved
	return errors.Join(t.signalMask(unix.PTRACE_SETSIGMASK, &all), saved.replaceCall(t.ID, unix.SYS_GETPID), t.step())
}

// restore sets the thread back to just before the call that was postponed, if one was.
func (t *Thread) restore() error {
	if t.saved == nil {
		return nil
	}
	again := t.saved.again()
	err := errors.Join(again.write(t.ID), t.signalMask(unix.PTRACE_SETSIGMASK, &t.blocked))
	if err == nil && t.paused {
		err = unix.Tgkill(t.Process, t.ID, unix.SIGSTOP)
	}
	return err
}

func (t *Thread) signalMask(what int, mask *uint64) error {
	return exchange(what, t.ID, unsafe.Sizeof(*mask), unsafe.Pointer(mask))
}

func exchange(what, thread int, address uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(what), uintptr(thread), address, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// step runs the thread until it next enters or leaves a system call.
func (t *Thread) step() error {
	for {
		if err := unix.PtraceSyscall(t.ID, 0); err != nil {
			return err
		}
		status, err := t.await()
		if err != nil || status.StopSignal() == atCall {
			return err
		} else if !isInterrupt(status) && status.StopSignal() != unix.SIGSTOP {
			return unix.EFAULT // Only a fault gets past the mask.
		}
		t.paused = t.paused || !isInterrupt(status)
	}
}

// await polls, since a killed leader's end is not reported until its other threads have been waited for.
func (t *Thread) await() (status unix.WaitStatus, err error) {
	for pause := new(backoff); ; pause.wait() {
		switch id, err := unix.Wait4(t.ID, &status, unix.WALL|unix.WNOHANG, nil); {
		case id == t.ID && status.Stopped():
			return status, nil
		case id == t.ID, err != nil && !errors.Is(err, unix.EINTR), t.hasEnded():
			return status, unix.ESRCH
		}
	}
}

func (t *Thread) hasEnded() bool {
	_, err := unix.Readlink(t.proc("ns/mnt"), make([]byte, 1))
	return err != nil
}
