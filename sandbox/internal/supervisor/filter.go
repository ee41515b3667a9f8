// Package supervisor is a command's seccomp filter, and the side that answers
// the calls that the filter holds up.
package supervisor

import (
	"maps"
	"math"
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

// when runs body if the loaded value passes a test. A body with no verdict goes on to what follows.
func when(test uint16, value uint32, body program) program {
	jump := unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value}
	if len(body) > math.MaxUint8 {
		// A conditional jump has only eight bits for its length, so it leads to a long one.
		jump.Jt = 1
		return append(program{jump, {Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(body))}}, body...)
	}
	jump.Jf = uint8(len(body))
	return append(program{jump}, body...)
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

// numbers holds one architecture's numbers for the system calls that are refused.
type numbers struct{ ioctl, socket, addKey, requestKey, keyctl uint32 }

// subvolumeRequests are those of linux/btrfs.h that make a subvolume or snapshot, or destroy one.
var subvolumeRequests = []uint32{0x50009401, 0x5000940e, 0x5000940f, 0x50009417, 0x50009418, 0x5000943f}

// refusals closes the ways out that no namespace covers.
func refusals(calls numbers) program {
	absent := fail(unix.ENOSYS)
	return slices.Concat(
		// These ioctls type into a terminal, or make changes that history would not see.
		when(unix.BPF_JEQ, calls.ioctl, ifArgument(1, fail(unix.EPERM), append(subvolumeRequests, unix.TIOCSTI, unix.TIOCLINUX)...)),
		// A vsock leads to the hypervisor.
		when(unix.BPF_JEQ, calls.socket, ifArgument(0, fail(unix.EAFNOSUPPORT), unix.AF_VSOCK)),
		// These calls reach the user's kernel keyring.
		when(unix.BPF_JEQ, calls.addKey, absent), when(unix.BPF_JEQ, calls.requestKey, absent), when(unix.BPF_JEQ, calls.keyctl, absent),
		// An io_uring makes calls that no filter sees. Its number is the same everywhere.
		when(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP, absent),
	)
}

var held = verdict(unix.SECCOMP_RET_USER_NOTIF)

// Filter returns the program for a command. It holds up the calls on sockets, and
// those that change a path: for a live command all, and otherwise the few that an overlay gets wrong.
func Filter(live bool) []unix.SockFilter {
	absent := fail(unix.ENOSYS)
	narrow := slices.Concat(load(atNumber), refusals(narrowCalls), narrowExtra, allow)
	native := slices.Concat(load(atNumber), nativeExtra, refusals(numbers{unix.SYS_IOCTL, unix.SYS_SOCKET, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL}))
	for _, number := range []uint32{unix.SYS_CONNECT, unix.SYS_LISTEN, unix.SYS_BIND} {
		native = append(native, when(unix.BPF_JEQ, number, held)...)
	}
	for _, number := range slices.Sorted(maps.Keys(shapes)) {
		if s := shapes[number]; live && s.kind != Lock || !live && s.staged {
			native = append(native, when(unix.BPF_JEQ, number, s.trap(number, live))...)
		}
	}
	if live {
		// What cannot be read as a change to a known path must not happen: a call of
		// another architecture, one newer than this code, or a second mount of a root.
		narrow = absent
		native = slices.Concat(native, when(unix.BPF_JEQ, unix.SYS_SENDTO, unlessNull(4, held)), when(unix.BPF_JGT, unix.SYS_OPEN_TREE_ATTR+1, absent))
		for _, number := range []uint32{unix.SYS_MOUNT, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_FSMOUNT, unix.SYS_PIVOT_ROOT} {
			native = append(native, when(unix.BPF_JEQ, number, fail(unix.EPERM))...)
		}
	}
	return slices.Concat(
		load(atArch), when(unix.BPF_JEQ, narrowArch, narrow),
		program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: nativeArch, Jt: 1}}, absent,
		native, allow,
	)
}

// unlessNull gives a verdict if a pointer argument is set, and allows the call otherwise.
func unlessNull(index uint32, then program) program {
	return slices.Concat(load(atArgument+8*index), when(unix.BPF_JEQ, 0, slices.Concat(load(atArgument+8*index+4), when(unix.BPF_JEQ, 0, allow), then)), then)
}

func (s shape) trap(number uint32, live bool) program {
	switch {
	case s.kind == Write && s.flags != 0 && live:
		return slices.Concat(load(atArgument+8*uint32(s.flags-1)), when(unix.BPF_JSET, openWrites, held), allow)
	case s.kind == Write && s.flags != 0:
		return slices.Concat(load(atArgument+8*uint32(s.flags-1)), when(unix.BPF_JSET, unix.O_EXCL, allow), when(unix.BPF_JSET, openWrites, held), allow)
	case number == unix.SYS_UTIMENSAT && !live:
		return unlessNull(1, held) // With a null path the call uses a descriptor, which was nearly always opened for writing.
	default:
		return held
	}
}

// Reads returns the lines to put before a live command's Filter, so that it also holds up the opens that only read a file.
func Reads() []unix.SockFilter {
	native := load(atNumber)
	for _, number := range slices.Sorted(maps.Keys(shapes)) {
		if s := shapes[number]; s.kind == Write && s.flags != 0 {
			flags := slices.Concat(load(atArgument+8*uint32(s.flags-1)), program{{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: unix.O_DIRECTORY, Jt: 1}}, held, load(atNumber))
			native = append(native, when(unix.BPF_JEQ, number, flags)...)
		}
	}
	return slices.Concat(load(atArch), when(unix.BPF_JEQ, nativeArch, native))
}
