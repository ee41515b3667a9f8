package supervisor

import "golang.org/x/sys/unix"

// Kind says what a call does to the filesystem.
type Kind uint8

// The kinds of call.
const (
	Nothing Kind = iota // The call needs no preparation.
	Write               // The call opens a file for writing, or truncates it.
	Create              // The call makes an entry, and fails if there is one.
	Remove
	Adjust // The call sets attributes or times.
	Link
	Move
	Lock // The call is flock, and the flags hold its operation.
)

// An argument's place is counted from 1, so that 0 means that the call has none.
type argument uint8

// name is where a call has a path: relative to a descriptor, absolute, or a descriptor alone.
type name struct{ dir, path argument }

// shape is how to read one call.
type shape struct {
	kind           Kind
	target, source name
	flags, mode    argument
	follows        bool // The call follows a symlink at the target, unless its flags say otherwise.
	// staged marks the calls that an overlay alone would get wrong.
	staged bool
}

var shapes = func() map[uint32]shape {
	at, path, descriptor := name{1, 2}, name{0, 1}, name{1, 0}
	all := map[uint32]shape{
		unix.SYS_OPENAT:        {kind: Write, target: at, flags: 3, follows: true, staged: true},
		unix.SYS_OPENAT2:       {kind: Write, target: at, follows: true, staged: true},
		unix.SYS_TRUNCATE:      {kind: Write, target: path, follows: true, staged: true},
		unix.SYS_MKDIRAT:       {kind: Create, target: at},
		unix.SYS_MKNODAT:       {kind: Create, target: at, staged: true},
		unix.SYS_SYMLINKAT:     {kind: Create, target: name{2, 3}},
		unix.SYS_UNLINKAT:      {kind: Remove, target: at, flags: 3},
		unix.SYS_LINKAT:        {kind: Link, source: at, target: name{3, 4}, flags: 5, staged: true},
		unix.SYS_RENAMEAT:      {kind: Move, source: at, target: name{3, 4}, staged: true},
		unix.SYS_RENAMEAT2:     {kind: Move, source: at, target: name{3, 4}, flags: 5, staged: true},
		unix.SYS_FCHMODAT:      {kind: Adjust, target: at, mode: 3, follows: true, staged: true},
		unix.SYS_FCHMODAT2:     {kind: Adjust, target: at, mode: 3, flags: 4, follows: true, staged: true},
		unix.SYS_FCHOWNAT:      {kind: Adjust, target: at, flags: 5, follows: true, staged: true},
		unix.SYS_UTIMENSAT:     {kind: Adjust, target: at, flags: 4, follows: true, staged: true},
		unix.SYS_SETXATTRAT:    {kind: Adjust, target: at, flags: 3, follows: true, staged: true},
		unix.SYS_REMOVEXATTRAT: {kind: Adjust, target: at, flags: 3, follows: true, staged: true},
		unix.SYS_SETXATTR:      {kind: Adjust, target: path, follows: true, staged: true},
		unix.SYS_REMOVEXATTR:   {kind: Adjust, target: path, follows: true, staged: true},
		unix.SYS_LSETXATTR:     {kind: Adjust, target: path, staged: true},
		unix.SYS_LREMOVEXATTR:  {kind: Adjust, target: path, staged: true},
		unix.SYS_FLOCK:         {kind: Lock, target: descriptor, flags: 2, staged: true},
		unix.SYS_FCHMOD:        {kind: Adjust, target: descriptor},
		unix.SYS_FCHOWN:        {kind: Adjust, target: descriptor},
		unix.SYS_FSETXATTR:     {kind: Adjust, target: descriptor},
		unix.SYS_FREMOVEXATTR:  {kind: Adjust, target: descriptor},
	}
	for number, older := range olderShapes {
		all[number] = older
	}
	return all
}()
