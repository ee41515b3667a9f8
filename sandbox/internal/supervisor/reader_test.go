package supervisor

import (
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"
)

const mark = 0x1234

func TestReaderTrapsAddToAStagedFilterAndTakeNothingAway(t *testing.T) {
	run, staged := interpreter(t, append(ReaderTraps(mark), Filter(false)...)), interpreter(t, Filter(false))
	values := []uint64{0, unix.AF_UNIX, unix.O_RDWR, unix.AF_VSOCK, unix.O_CREAT | unix.O_EXCL, unix.O_TRUNC, unix.TIOCSTI, 1 << 32, mark}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range uint32(50 * 1100) {
		call := &Call{notification: notification{Number: int32(i % 1100)}}
		for at := range call.Args {
			call.Args[at] = values[random.IntN(len(values))]
		}
		got, plain := run(nativeArch, i%1100, call.Args[:]...), staged(nativeArch, i%1100, call.Args[:]...)
		if isAdded := got == held[0].K && plain == allow[0].K; got != plain && !isAdded {
			t.Fatalf("call %d with %#x gives %#x, and %#x when staged", call.Number, call.Args, got, plain)
		} else if got == held[0].K && call.IsReadersAlone() != isAdded {
			t.Fatalf("call %d with %#x would get the wrong supervisor", call.Number, call.Args)
		}
	}
}

func TestReaderTrapsHoldWhatCouldTellTheViewFromAnOverlay(t *testing.T) {
	run := interpreter(t, append(ReaderTraps(mark), Filter(false)...))
	check := func(want program, number uint32, args ...uint64) {
		t.Helper()
		if got := run(nativeArch, number, args...); got != want[0].K {
			t.Errorf("call %d with %#x gives %#x, want %#x", number, args, got, want[0].K)
		}
	}
	for number := range shapes {
		check(held, number, unix.O_WRONLY, unix.O_WRONLY, unix.O_WRONLY)
	}
	check(allow, unix.SYS_OPENAT, 0, 0, unix.O_RDONLY|unix.O_DIRECTORY)
	check(held, unix.SYS_FACCESSAT2, 0, 0, unix.W_OK)
	check(allow, unix.SYS_FACCESSAT2, 0, 0, unix.R_OK|unix.X_OK)
	check(held, unix.SYS_EXECVE)
	check(allow, unix.SYS_EXECVE, 0, 0, 0, 0, 0, mark)
	check(held, unix.SYS_MMAP, 0, 0, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_DENYWRITE)
	check(held, unix.SYS_MMAP, 0, 0, unix.PROT_EXEC, unix.MAP_PRIVATE)
	check(allow, unix.SYS_MMAP, 0, 0, unix.PROT_READ, unix.MAP_PRIVATE)
	check(held, unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC)
	check(allow, unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_STREAM)
}
