// Package supervisor is a command's seccomp filter, and the side that answers
// the calls that the filter holds up.
package supervisor

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. Arguments are read by their low half.
const (
	atNumber   = 0
	atArch     = 4
	atArgument = 16
)

type program = []unix.SockFilter

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func verdict(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func fail(errno unix.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs body, which must end in a verdict, if the loaded value passes a test.
func when(test uint16, value uint32, body program) program {
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

var allow = verdict(unix.SECCOMP_RET_ALLOW)

// ifArgument gives a verdict if an argument has one of the values, and allows the call otherwise.
func ifArgument(index uint32, then program, values ...uint32) program {
	body := load(atArgument + 8*index)
	for _, value := range values {
		body = append(body, when(unix.BPF_JEQ, value, then)...)
	}
	return append(body, allow...)
}

// numbers are an architecture's for the calls that are refused.
type numbers struct{ ioctl, socket, addKey, requestKey, keyctl uint32 }

// refusals closes the ways out that no namespace covers.
func refusals(calls numbers) program {
	absent := fail(unix.ENOSYS)
	return slices.Concat(
		// Typing into a terminal.
		when(unix.BPF_JEQ, calls.ioctl, ifArgument(1, fail(unix.EPERM), unix.TIOCSTI, unix.TIOCLINUX)),
		// The hypervisor's sockets.
		when(unix.BPF_JEQ, calls.socket, ifArgument(0, fail(unix.EAFNOSUPPORT), unix.AF_VSOCK)),
		// The user's keys in the kernel.
		when(unix.BPF_JEQ, calls.addKey, absent), when(unix.BPF_JEQ, calls.requestKey, absent), when(unix.BPF_JEQ, calls.keyctl, absent),
		// A ring makes calls that no filter sees. Its number is the same everywhere.
		when(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP, absent),
	)
}

// Filter returns the program for a command.
func Filter() []unix.SockFilter {
	held := verdict(unix.SECCOMP_RET_USER_NOTIF)
	return slices.Concat(
		load(atArch),
		when(unix.BPF_JEQ, narrowArch, slices.Concat(load(atNumber), refusals(narrowCalls), narrowExtra, allow)),
		program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: nativeArch, Jt: 1}}, fail(unix.ENOSYS),
		load(atNumber), nativeExtra,
		refusals(numbers{unix.SYS_IOCTL, unix.SYS_SOCKET, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL}),
		when(unix.BPF_JEQ, unix.SYS_CONNECT, held), when(unix.BPF_JEQ, unix.SYS_LISTEN, held),
		allow,
	)
}
