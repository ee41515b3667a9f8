package supervisor

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ReaderTraps returns the lines to put before a staged command's Filter if it starts on a read-only view. They hold up every call
// that could change a path, ask whether one is writable, or load code. An execve passes if its sixth argument is firstExec.
func ReaderTraps(firstExec uint32) []unix.SockFilter {
	argument := func(index argument) program { return load(atArgument + 8*uint32(index-1)) }
	has := func(bits uint32, then program) program { return when(unix.BPF_JSET, bits, then) }
	is := func(value uint32, then program) program { return when(unix.BPF_JEQ, value, then) }
	const typeMask, highestCall = 0xf, 1023
	// Only a datagram socket can send to a path that it has not connected to.
	datagrams := slices.Concat(argument(1), is(unix.AF_UNIX, slices.Concat(
		argument(2), program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: typeMask}}, is(unix.SOCK_DGRAM, held), is(unix.SOCK_RAW, held),
	)), load(atNumber))
	// The loader maps each library as a whole first, and marks all its mappings with MAP_DENYWRITE.
	code := slices.Concat(argument(4), has(unix.MAP_ANONYMOUS, allow), has(unix.MAP_DENYWRITE, slices.Concat(has(unix.MAP_FIXED, allow), held)),
		argument(3), has(unix.PROT_EXEC, held), allow)

	native := load(atNumber)
	for _, number := range slices.Sorted(maps.Keys(shapes)) {
		native = append(native, is(number, shapes[number].trap(number, true))...)
	}
	for _, number := range slices.Sorted(maps.Keys(accessShapes)) {
		native = append(native, is(number, slices.Concat(argument(accessShapes[number].mode), has(unix.W_OK, held), allow))...)
	}
	native = slices.Concat(native,
		is(unix.SYS_MMAP, code), is(unix.SYS_EXECVE, slices.Concat(argument(6), is(firstExec, allow), held)), is(unix.SYS_EXECVEAT, held),
		is(unix.SYS_SOCKET, datagrams), is(unix.SYS_SOCKETPAIR, datagrams), is(unix.SYS_UNSHARE, held),
		// A call that is newer than this code may change something.
		when(unix.BPF_JGT, unix.SYS_OPEN_TREE_ATTR+1, append(program{{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K, K: highestCall, Jt: 1}}, held...)),
	)
	return slices.Concat(load(atArch), is(nativeArch, native))
}

// accessShapes has the calls that ask what may be done with a path.
var accessShapes = func() map[uint32]shape {
	all := map[uint32]shape{unix.SYS_FACCESSAT: {target: name{1, 2}, mode: 3}, unix.SYS_FACCESSAT2: {target: name{1, 2}, mode: 3}}
	maps.Copy(all, olderAccessShapes)
	return all
}()

// IsReadersAlone reports whether a call is one of ReaderTraps' that a staged command's Filter would have let pass.
func (c *Call) IsReadersAlone() bool {
	switch s := shapes[uint32(c.Number)]; {
	case c.IsAboutSockets():
		return false
	case s.kind == Write && s.flags != 0:
		return c.argument(s.flags)&unix.O_EXCL != 0
	case c.Number == unix.SYS_UTIMENSAT:
		return c.argument(s.target.path) == 0
	default:
		return !s.staged
	}
}

// Descriptors returns those from which the paths of a call start.
func (c *Call) Descriptors() (numbers []int) {
	for _, at := range []name{shapes[uint32(c.Number)].source, shapes[uint32(c.Number)].target, accessShapes[uint32(c.Number)].target} {
		if number := int32(c.argument(at.dir)); at.dir != 0 && number >= 0 {
			numbers = append(numbers, int(number))
		}
	}
	return numbers
}

// Touched returns the places that a call would change, lock, ask about or connect to. It reports false if it cannot tell.
func (v View) Touched(call *Call) (places []Place, known bool) {
	if s, asks := accessShapes[uint32(call.Number)]; asks {
		place, _, err := v.find(call, s.target, Nothing, true)
		return []Place{place}, err == nil
	} else if call.IsAboutSockets() {
		written := call.SocketFile()
		if written == "" {
			return nil, true
		}
		place, err := v.Resolve(call, "cwd", written, call.Number != unix.SYS_BIND)
		if errors.Is(err, unix.ENOENT) { // The C library often tries a name service that is not there.
			return nil, true
		}
		return []Place{place}, err == nil
	} else if _, changes := shapes[uint32(call.Number)]; !changes {
		return nil, false
	}
	a, err := v.Decode(call)
	if places = []Place{a.Target}; a.Kind == Link || a.Kind == Move {
		places = append(places, a.Source)
	}
	return places, err == nil && a.Kind != Nothing
}

// Executes returns the program and the arguments of an execve. It reports false if they cannot be read.
func (c *Call) Executes() (program string, argv []string, known bool) {
	const pointerSize, batch = 8, 64
	program, err := c.text(c.Args[0])
	for address := c.Args[1]; err == nil; {
		pointers := c.Memory(address, batch*pointerSize)
		if len(pointers) < pointerSize {
			break
		}
		for ; len(pointers) >= pointerSize && err == nil; pointers, address = pointers[pointerSize:], address+pointerSize {
			pointer := binary.NativeEndian.Uint64(pointers)
			if pointer == 0 {
				return program, argv, len(argv) > 0
			}
			var word string
			word, err = c.text(pointer)
			argv = append(argv, word)
		}
	}
	return program, nil, false
}

// Restart has the caller make its call again. It is only for a caller that ptrace has interrupted, since any other would see it as an error.
var Restart = Answer{errno: -513} // This is the kernel's ERESTARTNOINTR.

// Replace puts a copy of a descriptor in place of one of the caller's.
func (c *Call) Replace(number, fd int, closeOnExec bool) error {
	_, err := c.add(fd, number, unix.SECCOMP_ADDFD_FLAG_SETFD, closeOnExec)
	return err
}

func (c *Call) add(fd, number int, flags uint32, closeOnExec bool) (int, error) {
	request := struct { // This is struct seccomp_notif_addfd.
		id                                    uint64
		flags, source, number, flagsOfTheCopy uint32
	}{id: c.id, flags: flags, source: uint32(fd), number: uint32(number)}
	if closeOnExec {
		request.flagsOfTheCopy = unix.O_CLOEXEC
	}
	for {
		added, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&request)))
		if errno == 0 {
			return int(added), nil
		} else if errno != unix.EINTR {
			return -1, errno
		}
	}
}
