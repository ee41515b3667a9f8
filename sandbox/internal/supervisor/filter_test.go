package supervisor

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// interpreter refuses a program that jumps past its end. It loads words as big-endian.
func interpreter(t *testing.T, p program) func(arch, number uint32, args ...uint64) uint32 {
	t.Helper()
	var instructions []bpf.Instruction
	for _, raw := range p {
		instructions = append(instructions, bpf.RawInstruction{Op: raw.Code, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}.Disassemble())
	}
	machine, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return func(arch, number uint32, args ...uint64) uint32 {
		data := make([]byte, atArgument+6*8)
		binary.BigEndian.PutUint32(data[atNumber:], number)
		binary.BigEndian.PutUint32(data[atArch:], arch)
		for i, arg := range args {
			binary.BigEndian.PutUint32(data[atArgument+8*i:], uint32(arg))
			binary.BigEndian.PutUint32(data[atArgument+8*i+4:], uint32(arg>>32))
		}
		action, err := machine.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(action)
	}
}

func TestAJumpPassesABodyOfAnyLength(t *testing.T) {
	for _, length := range []int{1, 254, 255, 256, 257, 512, 3000} {
		body := append(slices.Repeat(load(atArch), length-1), held...)
		run := interpreter(t, slices.Concat(load(atNumber), when(unix.BPF_JEQ, 7, body), allow))
		if taken, passed := run(0, 7), run(0, 8); taken != held[0].K || passed != allow[0].K {
			t.Errorf("a body of %d gives %#x and %#x", length, taken, passed)
		}
	}
}

func TestEveryCallGetsItsVerdict(t *testing.T) {
	absent := fail(unix.ENOSYS)
	for _, live := range []bool{false, true} {
		filter := Filter(live)
		if len(filter) > unix.BPF_MAXINSNS {
			t.Fatalf("the kernel refuses a filter of %d instructions", len(filter))
		}
		run := interpreter(t, filter)
		check := func(want program, arch, number uint32, args ...uint64) {
			t.Helper()
			if got := run(arch, number, args...); got != want[0].K {
				t.Errorf("live %t: call %d of %#x with %#x gives %#x, want %#x", live, number, arch, args, got, want[0].K)
			}
		}
		for number := range uint32(1024) {
			want := allow
			switch s, changes := shapes[number]; {
			case live && number == unix.SYS_FLOCK: // its locks are real
			case changes && (live || s.staged), number == unix.SYS_CONNECT, number == unix.SYS_LISTEN, number == unix.SYS_BIND, live && number == unix.SYS_SENDTO:
				want = held
			case slices.Contains([]uint32{unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL, unix.SYS_IO_URING_SETUP}, number), live && number > unix.SYS_OPEN_TREE_ATTR+1:
				want = absent
			case live && slices.Contains([]uint32{unix.SYS_MOUNT, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_FSMOUNT, unix.SYS_PIVOT_ROOT}, number):
				want = fail(unix.EPERM)
			}
			check(want, nativeArch, number, slices.Repeat([]uint64{unix.O_WRONLY}, 6)...)
			check(absent, unix.AUDIT_ARCH_MIPS, number)
			if want = allow; live || slices.Contains([]uint32{narrowCalls.addKey, narrowCalls.requestKey, narrowCalls.keyctl, unix.SYS_IO_URING_SETUP}, number) {
				want = absent
			}
			check(want, narrowArch, number)
		}
		check(allow, nativeArch, unix.SYS_OPENAT, 0, 0, unix.O_RDONLY)
		check(allow, nativeArch, unix.SYS_SENDTO)
		check(held, nativeArch, unix.SYS_UTIMENSAT, 0, 1<<32)
		check(fail(unix.EPERM), nativeArch, unix.SYS_IOCTL, 0, 1<<32|unix.TIOCSTI)
		check(fail(unix.EAFNOSUPPORT), nativeArch, unix.SYS_SOCKET, unix.AF_VSOCK)
	}
}

func TestReadsHoldsTheOpensOfFilesAndChangesNoOtherVerdict(t *testing.T) {
	run, plain := interpreter(t, append(Reads(), Filter(true)...)), interpreter(t, Filter(true))
	for number := range uint32(1024) {
		for _, flags := range []uint64{unix.O_RDONLY, unix.O_WRONLY, unix.O_DIRECTORY} {
			args := slices.Repeat([]uint64{flags}, 6)
			want := plain(nativeArch, number, args...)
			if (number == unix.SYS_OPENAT || int(number) == sysOpen) && flags == unix.O_RDONLY {
				want = held[0].K
			}
			if got := run(nativeArch, number, args...); got != want {
				t.Errorf("call %d with %#x gives %#x, want %#x", number, flags, got, want)
			}
		}
	}
}

func TestAppendsHoldsWhatGetsRoundTheFlagAndChangesNoOtherVerdict(t *testing.T) {
	run, plain := interpreter(t, append(Appends(), Filter(true)...)), interpreter(t, Filter(true))
	for number := range uint32(1024) {
		for _, second := range []uint64{unix.F_SETFL, unix.F_SETFD, unix.TCGETS, unix.TIOCSTI, unix.FICLONE, uint64(subvolumeRequests[0])} {
			for _, third := range []uint64{0, unix.O_APPEND} {
				want := plain(nativeArch, number, 1, second, third)
				escapes := slices.Contains(appendEscapes, number) || number == unix.SYS_FCNTL && second == unix.F_SETFL && third == 0 ||
					number == unix.SYS_IOCTL && want == allow[0].K && second != unix.TCGETS
				if escapes {
					want = held[0].K
				}
				if got := run(nativeArch, number, 1, second, third); got != want || escapes && !(&Call{notification: notification{Number: int32(number)}}).EscapesAppend() {
					t.Errorf("call %d with %#x and %#x gives %#x, want %#x", number, second, third, got, want)
				}
			}
		}
	}
}
