package hostuse

import (
	"bytes"
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

func socketUse(absolute string) Use {
	// The table has only the host's sockets, under the names that they were bound by.
	table, _ := os.ReadFile("/proc/net/unix")
	name := path.Base(absolute) + "\n"
	if !bytes.Contains(table, []byte("/"+name)) && !bytes.Contains(table, []byte(" "+name)) || !isBound(absolute) {
		return Use{}
	}
	return Use{Reason: "is the socket of a program on the host, which is still running out of a command's reach; the user can stop that outside clawrun"}
}

// isBound connects a datagram socket, of which the other side learns nothing.
func isBound(absolute string) bool {
	dir, err := safefs.Open(path.Dir(absolute))
	if err != nil {
		return false
	}
	defer dir.Close()
	// A socket's address is too short for many paths, but not for a descriptor's.
	node, err := dir.OpenNode(path.Base(absolute), unix.S_IFSOCK)
	if err != nil {
		return false
	}
	defer node.Close()
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(probe) }()
	err = unix.Connect(probe, &unix.SockaddrUnix{Name: node.ProcPath()})
	return err == nil || errors.Is(err, unix.EPROTOTYPE)
}
