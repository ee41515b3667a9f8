package supervisor

import "golang.org/x/sys/unix"

const (
	nativeArch = unix.AUDIT_ARCH_AARCH64
	narrowArch = unix.AUDIT_ARCH_ARM
)

var (
	narrowCalls              = numbers{ioctl: 54, socket: 281, addKey: 309, requestKey: 310, keyctl: 311}
	narrowExtra, nativeExtra program
)

// This architecture never had the older calls.
const sysOpen, sysRmdir, sysMknod = -1, -2, -3

var (
	olderChowns                    []chown
	olderShapes, olderAccessShapes map[uint32]shape
)
