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

// The calls that only this architecture still has.
const (
	sysOpen  = unix.SYS_OPEN
	sysRmdir = unix.SYS_RMDIR
	sysMknod = unix.SYS_MKNOD
)

var olderChowns = []chown{{unix.SYS_CHOWN, 1}, {unix.SYS_LCHOWN, 1}}

var olderShapes = map[uint32]shape{
	sysOpen:            {kind: Write, target: name{0, 1}, flags: 2, follows: true, staged: true},
	unix.SYS_CREAT:     {kind: Write, target: name{0, 1}, follows: true, staged: true},
	unix.SYS_MKDIR:     {kind: Create, target: name{0, 1}},
	sysMknod:           {kind: Create, target: name{0, 1}, staged: true},
	unix.SYS_SYMLINK:   {kind: Create, target: name{0, 2}},
	unix.SYS_UNLINK:    {kind: Remove, target: name{0, 1}},
	sysRmdir:           {kind: Remove, target: name{0, 1}},
	unix.SYS_LINK:      {kind: Link, source: name{0, 1}, target: name{0, 2}, staged: true},
	unix.SYS_RENAME:    {kind: Move, source: name{0, 1}, target: name{0, 2}, staged: true},
	unix.SYS_CHMOD:     {kind: Adjust, target: name{0, 1}, mode: 2, follows: true, staged: true},
	unix.SYS_CHOWN:     {kind: Adjust, target: name{0, 1}, follows: true, staged: true},
	unix.SYS_LCHOWN:    {kind: Adjust, target: name{0, 1}, staged: true},
	unix.SYS_UTIME:     {kind: Adjust, target: name{0, 1}, follows: true, staged: true},
	unix.SYS_UTIMES:    {kind: Adjust, target: name{0, 1}, follows: true, staged: true},
	unix.SYS_FUTIMESAT: {kind: Adjust, target: name{1, 2}, follows: true, staged: true},
}

var olderAccessShapes = map[uint32]shape{unix.SYS_ACCESS: {target: name{0, 1}, mode: 2}}
