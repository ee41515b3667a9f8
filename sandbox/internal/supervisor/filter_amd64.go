package supervisor

import "golang.org/x/sys/unix"

const (
	nativeArch = unix.AUDIT_ARCH_X86_64
	narrowArch = unix.AUDIT_ARCH_I386

	x32Calls          = 0x40000000
	socketcall        = 102
	socketcallsSocket = 1
)

var (
	narrowCalls = numbers{ioctl: 54, socket: 359, addKey: 286, requestKey: 287, keyctl: 288}
	// socketcall passes the family in memory, where a filter cannot see it.
	narrowExtra = when(unix.BPF_JEQ, socketcall, ifArgument(0, fail(unix.ENOSYS), socketcallsSocket))
	nativeExtra = when(unix.BPF_JGE, x32Calls, fail(unix.ENOSYS))
)
