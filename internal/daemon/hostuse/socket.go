package hostuse

import (
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

func socketUse(absolute string) Use {
	// The table has only the host's sockets, under the names that they were bound by.
	table, _ := os.ReadFile("/proc/net/unix")
	if !mayList(string(table), absolute) || !isBound(absolute) {
		return Use{}
	}
	return Use{Reason: "is the socket of a program on the host, which is still running out of a command's reach; the user can stop that outside clawrun"}
}

// mayList reports whether a row of the table could be this socket. A name that is relative, or that leads nowhere now, could be any of that base name.
func mayList(table, absolute string) bool {
	own, err := os.Stat(absolute)
	if err != nil {
		return false
	}
	base := path.Base(absolute) + "\n"
	for row := range strings.Lines(table) {
		if !strings.HasSuffix(row, "/"+base) && !strings.HasSuffix(row, " "+base) {
			continue
		}
		_, name, isAbsolute := strings.Cut(strings.TrimSuffix(row, "\n"), " /")
		if listed, err := os.Stat("/" + name); !isAbsolute || err != nil || os.SameFile(listed, own) {
			return true
		}
	}
	return false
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
