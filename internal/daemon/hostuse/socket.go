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

// isBound tests a socket by connecting a datagram socket to it, which its owner does not notice.
func isBound(absolute string) bool {
	dir, err := safefs.Open(path.Dir(absolute))
	if err != nil {
		return false
	}
	defer dir.Close()
	// The address goes through a descriptor, since many paths are too long for a socket's address.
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
