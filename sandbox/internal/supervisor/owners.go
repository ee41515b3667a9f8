package supervisor

import (
	"slices"

	"golang.org/x/sys/unix"
)

// nobody is how a user namespace shows every ID that it does not map.
const nobody = 65534

// OneID returns the start of a filter for a command whose namespace maps only this user and group.
// There, the user's other groups and root's group all show as nobody's. A program that copies a file of root's, such as
// rsync, would take its group for one of the user's, and fail to give it to the copy. So the command is told of no other groups, and
// a chown to nobody fails with EPERM. That is the error for another's ID outside, which such programs expect.
func OneID(uid, gid int) []unix.SockFilter {
	if uid == 0 || uid == nobody || gid == nobody {
		return nil
	}
	checks := when(unix.BPF_JEQ, unix.SYS_GETGROUPS, fail(0))
	for _, call := range append([]chown{{unix.SYS_FCHOWN, 1}, {unix.SYS_FCHOWNAT, 2}}, olderChowns...) {
		refusal := when(unix.BPF_JEQ, nobody, fail(unix.EPERM))
		checks = append(checks, when(unix.BPF_JEQ, call.number, slices.Concat(load(atArgument+8*call.owner), refusal, load(atArgument+8*call.owner+8), refusal, load(atNumber)))...)
	}
	return slices.Concat(load(atArch), when(unix.BPF_JEQ, nativeArch, slices.Concat(load(atNumber), checks)))
}

// chown is a call that sets an owner, with the index of that argument. The group comes next.
type chown struct{ number, owner uint32 }
