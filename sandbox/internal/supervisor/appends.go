package supervisor

import (
	"slices"

	"golang.org/x/sys/unix"
)

// appendEscapes are the calls with which a descriptor that is open only for appending could change a file's old bytes.
// Such a descriptor cannot be mapped, spliced into or cloned into.
var appendEscapes = []uint32{unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE, unix.SYS_PWRITEV2, unix.SYS_IO_SUBMIT}

// Appends returns the lines to put before a live command's Filter, so that it also holds up each call that could get round O_APPEND.
func Appends() []unix.SockFilter {
	// unless holds the call up if the loaded value fails a test.
	unless := func(test uint16, value uint32) program {
		return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: 1}}, held...)
	}
	const typeBits, terminals = 0xff00, 'T' << 8
	request := load(atArgument + 8)
	ioctl := request
	for _, refused := range subvolumeRequests { // To hold these up would let them past their refusal.
		ioctl = slices.Concat(ioctl, when(unix.BPF_JEQ, refused, fail(unix.EPERM)))
	}
	ioctl = slices.Concat(ioctl, program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: typeBits}}, unless(unix.BPF_JEQ, terminals))
	fcntl := slices.Concat(request, when(unix.BPF_JEQ, unix.F_SETFL, slices.Concat(load(atArgument+16), unless(unix.BPF_JSET, unix.O_APPEND))))
	native := slices.Concat(load(atNumber), when(unix.BPF_JEQ, unix.SYS_IOCTL, ioctl), load(atNumber), when(unix.BPF_JEQ, unix.SYS_FCNTL, fcntl), load(atNumber))
	for _, number := range appendEscapes {
		native = append(native, when(unix.BPF_JEQ, number, held)...)
	}
	return slices.Concat(load(atArch), when(unix.BPF_JEQ, nativeArch, native))
}

// EscapesAppend reports whether the call is one that only Appends holds up.
func (c *Call) EscapesAppend() bool {
	return c.Number == unix.SYS_IOCTL || c.Number == unix.SYS_FCNTL || slices.Contains(appendEscapes, uint32(c.Number))
}

// OpenFlags returns the flags of an open that has them in a register, where no other thread can change them.
func (c *Call) OpenFlags() (flags int, known bool) {
	s := shapes[uint32(c.Number)]
	return int(uint32(c.argument(s.flags))), s.kind == Write && s.flags != 0
}
