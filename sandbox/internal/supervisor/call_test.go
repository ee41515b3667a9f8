package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// trapped makes a call on a thread of its own, whose filter holds it up. SIGWINCH alone can interrupt it.
func trapped(t *testing.T, number uint32, call func() error) (listener int, result <-chan error) {
	t.Helper()
	filter := slices.Concat(load(atNumber), when(unix.BPF_JEQ, number, held), allow)
	listening, done := make(chan int), make(chan error, 1)
	var run func()
	run = func() {
		runtime.LockOSThread() // so the thread ends with the goroutine
		if unix.Gettid() == unix.Getpid() {
			go run() // the main thread cannot end
			return
		}
		var blocked unix.Sigset_t
		blocked.Val[0] = 1 << (unix.SIGURG - 1)
		err := errors.Join(unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, nil), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
			uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
		if err != nil || errno != 0 {
			done <- errors.Join(err, errno)
			close(listening)
			return
		}
		listening <- int(fd)
		done <- call()
	}
	go run()
	listener, ok := <-listening
	if !ok {
		t.Fatal(<-done)
	}
	return listener, done
}

func next(listener int) (call *Call) {
	for call == nil {
		call = receive(listener, new(deepNames))
	}
	return call
}

// A call that was interrupted stands in for one whose thread has died and whose ID
// has been given out again: in both, /proc and the memory still answer.
func TestNothingIsTakenFromACallerThatHasGone(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	root, err := os.Open("/")
	if err != nil {
		t.Fatal(err)
	}
	listener, result := trapped(t, unix.SYS_MKDIRAT, func() error { return unix.Mkdirat(int(dir.Fd()), "new", 0o700) })
	defer func() { _ = errors.Join(unix.Close(listener), <-result, dir.Close(), root.Close()) }()
	view := View(root.Fd())
	readings := func(call *Call) []bool {
		access, decodeErr := view.Decode(call)
		_, resolveErr := view.Resolve(call, "cwd", ".", true)
		copied, copyErr := call.Descriptor(call.Args[0])
		_ = unix.Close(copied)
		return []bool{decodeErr == nil, filepath.Base(access.Target.Path) == "new", resolveErr == nil, copyErr == nil, view.Has(call), len(call.Memory(call.Args[1], 1)) > 0}
	}

	first := next(listener)
	if got := readings(first); slices.Contains(got, false) {
		t.Fatalf("a waiting caller cannot be read: %v", got)
	}
	if err := unix.Tgkill(unix.Getpid(), int(first.Thread()), unix.SIGWINCH); err != nil {
		t.Fatal(err)
	}
	restarted := next(listener)
	if got := readings(first); slices.Contains(got, true) {
		t.Errorf("a caller that has gone is still read: %v", got)
	}
	if got := readings(restarted); slices.Contains(got, false) {
		t.Errorf("its next call cannot be read: %v", got)
	}
}

func TestAPanicFailsOneCall(t *testing.T) {
	dir := t.TempDir()
	var first error
	listener, result := trapped(t, unix.SYS_MKDIRAT, func() error {
		first = unix.Mkdirat(unix.AT_FDCWD, dir+"/first", 0o700)
		return unix.Mkdirat(unix.AT_FDCWD, dir+"/second", 0o755)
	})
	go Serve(listener, func(call *Call) Answer {
		if call.Args[2] == 0o700 {
			panic("a bug")
		}
		return Proceed
	})
	if second := <-result; !errors.Is(first, unix.EIO) || second != nil {
		t.Errorf("the calls gave %v and %v", first, second)
	}
	if _, err := os.Stat(dir + "/first"); err == nil {
		t.Error("the call went on all the same")
	}
}
