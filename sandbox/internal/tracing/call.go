package tracing

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Call has a stopped thread make a system call, and returns the result.
func (t *Thread) Call(number uintptr, first, second uint64) (int, error) {
	if t.saved == nil {
		if err := t.save(); err != nil {
			return 0, err
		}
	}
	next := *t.saved
	next.setCall(t.instruction, uint64(number), first, second)
	if err := next.write(t.ID); err != nil {
		return 0, err
	}
	for range 2 { // The thread stops as it enters the call, and as it leaves it.
		if err := t.runUntil(unix.PTRACE_SYSCALL, isAtCall); err != nil {
			return 0, err
		}
	}
	const lastErrno = 4095
	if err := next.read(t.ID); err != nil {
		return 0, err
	} else if result := next.result(); result < 0 && result >= -lastErrno {
		return 0, unix.Errno(-result)
	}
	return int(next.result()), nil
}

func isAtCall(status unix.WaitStatus) bool { return status.StopSignal() == unix.SIGTRAP|0x80 }

// save also blocks the thread's signals, since no handler may run until it is restored.
func (t *Thread) save() (err error) {
	saved, all := new(registers), ^uint64(0)
	if t.instruction, err = t.findInstruction(); err != nil {
		return err
	} else if err := errors.Join(saved.read(t.ID), t.signalMask(unix.PTRACE_GETSIGMASK, &t.blocked)); err != nil {
		return err
	}
	t.saved = saved
	return t.signalMask(unix.PTRACE_SETSIGMASK, &all)
}

// restore takes the thread back to the kind of stop that it was saved in, after which the kernel restarts the call that was interrupted.
func (t *Thread) restore() error {
	if t.saved == nil {
		return nil
	} else if err := unix.PtraceInterrupt(t.ID); err != nil {
		return err
	} else if err := t.runUntil(unix.PTRACE_CONT, isInterrupt); err != nil {
		return err
	}
	err := errors.Join(t.saved.write(t.ID), t.signalMask(unix.PTRACE_SETSIGMASK, &t.blocked))
	if err == nil && t.paused {
		err = unix.Tgkill(t.Process, t.ID, unix.SIGSTOP)
	}
	return err
}

func (t *Thread) signalMask(what int, mask *uint64) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(what), uintptr(t.ID), unsafe.Sizeof(*mask), uintptr(unsafe.Pointer(mask)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// findInstruction searches the thread's code from the top, where the vDSO and the loader are small and sure to have one.
func (t *Thread) findInstruction() (uint64, error) {
	const mostBytes = 1 << 20
	maps, err := os.ReadFile(t.proc("maps"))
	for _, line := range slices.Backward(strings.Split(string(maps), "\n")) {
		var start, end uint64
		var rights string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &rights); err != nil || rights != "r-xp" {
			continue
		}
		code := make([]byte, min(end-start, mostBytes))
		// What cannot be read stays zero.
		_, _ = unix.ProcessVMReadv(t.ID, []unix.Iovec{{Base: &code[0], Len: uint64(len(code))}}, []unix.RemoteIovec{{Base: uintptr(start), Len: len(code)}}, 0)
		for at := 0; at < len(code); at += instructionAlignment {
			if bytes.HasPrefix(code[at:], []byte(callInstruction)) {
				return start + uint64(at), nil
			}
		}
	}
	return 0, errors.Join(errors.New("a process has no code that makes a system call"), err)
}

func (t *Thread) runUntil(resume int, wanted func(unix.WaitStatus) bool) error {
	for {
		if err := request(resume, t.ID, 0); err != nil {
			return err
		}
		status, err := t.await()
		if err != nil || wanted(status) {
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
		case id == t.ID, err != nil && !errors.Is(err, unix.EINTR), t.namespace() == "":
			return status, unix.ESRCH
		}
	}
}
