package supervisor

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Sockets is told what a command does with its sockets. It is there to help and
// to explain. Nothing is confined by it, since a caller can race what is read here.
type Sockets interface {
	ConnectingTCP(target netip.AddrPort)
	// ConnectingUnix gets an absolute path, or an abstract name after an @.
	ConnectingUnix(name string)
	// Binding gets a port that the command chose.
	Binding(port uint16)
	ListeningTCP(port uint16)
}

// IsAboutSockets reports whether a call is one for WatchSockets.
func (c *Call) IsAboutSockets() bool {
	return c.Number == unix.SYS_CONNECT || c.Number == unix.SYS_LISTEN || c.Number == unix.SYS_BIND || c.Number == unix.SYS_SENDTO
}

func (c *Call) socketAddress() []byte {
	at := map[int32]int{unix.SYS_CONNECT: 1, unix.SYS_BIND: 1, unix.SYS_SENDTO: 4}[c.Number]
	if at == 0 {
		return nil
	}
	return c.Memory(c.Args[at], min(int(int32(c.Args[at+1])), unix.SizeofSockaddrUnix))
}

// SocketFile returns the path, as it was written, in a call's socket address, or "".
func (c *Call) SocketFile() string {
	address := c.socketAddress()
	if len(address) < 3 || binary.NativeEndian.Uint16(address) != unix.AF_UNIX {
		return ""
	}
	written, _, _ := bytes.Cut(address[2:], []byte{0})
	return string(written)
}

// WatchSockets answers the calls on sockets.
func WatchSockets(call *Call, watcher Sockets) Answer {
	if call.Number == unix.SYS_LISTEN {
		return listen(call, watcher)
	}
	address := call.socketAddress()
	if len(address) < 4 || call.Number == unix.SYS_SENDTO {
		return Proceed
	}
	if family, port := binary.NativeEndian.Uint16(address), binary.BigEndian.Uint16(address[2:]); call.Number == unix.SYS_BIND {
		if (family == unix.AF_INET || family == unix.AF_INET6) && port != 0 {
			watcher.Binding(port)
		}
		return Proceed
	}
	if binary.NativeEndian.Uint16(address) == unix.AF_UNIX {
		if name := unixName(call, address[2:]); call.isWaiting() {
			watcher.ConnectingUnix(name)
		}
	} else if target, _, isTCP := tcpTarget(call, address); isTCP {
		watcher.ConnectingTCP(target)
	}
	return Proceed
}

// TCPTarget returns where a connect leads, and the cookie by which the kernel knows its socket.
func (c *Call) TCPTarget() (target netip.AddrPort, cookie uint64, isTCP bool) {
	return tcpTarget(c, c.socketAddress())
}

func tcpTarget(call *Call, address []byte) (target netip.AddrPort, cookie uint64, isTCP bool) {
	if len(address) < 4 {
		return target, 0, false
	}
	var ip netip.Addr
	switch family := binary.NativeEndian.Uint16(address); {
	case family == unix.AF_INET && len(address) >= 8:
		ip = netip.AddrFrom4([4]byte(address[4:]))
	case family == unix.AF_INET6 && len(address) >= 24:
		ip = netip.AddrFrom16([16]byte(address[8:]))
	default:
		return target, 0, false
	}
	socket, isTCP := tcpSocket(call)
	if isTCP {
		cookie, _ = unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_COOKIE) // No socket has the cookie 0.
		_ = unix.Close(socket)
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(address[2:])), cookie, isTCP
}

func unixName(call *Call, raw []byte) string {
	if raw[0] == 0 {
		return "@" + string(bytes.TrimRight(raw[1:], "\x00"))
	}
	name, _, _ := bytes.Cut(raw, []byte{0})
	if name[0] == '/' {
		return string(name)
	}
	dir, _ := os.Readlink(call.Proc("cwd"))
	return path.Join("/", dir, string(name))
}

func tcpSocket(call *Call) (int, bool) {
	socket, err := call.Descriptor(call.Args[0])
	if err != nil {
		return -1, false
	}
	domain, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	kind, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE)
	if kind == unix.SOCK_STREAM && (domain == unix.AF_INET || domain == unix.AF_INET6) {
		return socket, true
	}
	_ = unix.Close(socket)
	return -1, false
}

// listen makes the call itself, so that the port is on the host when the caller says that it is ready.
func listen(call *Call, watcher Sockets) Answer {
	socket, isTCP := tcpSocket(call)
	if !isTCP {
		return Proceed
	}
	defer func() { _ = unix.Close(socket) }()
	if err := unix.Listen(socket, int(int32(call.Args[1]))); err != nil {
		return Result(err)
	}
	own, _ := unix.Getsockname(socket)
	switch own := own.(type) {
	case *unix.SockaddrInet4:
		watcher.ListeningTCP(uint16(own.Port))
	case *unix.SockaddrInet6:
		watcher.ListeningTCP(uint16(own.Port))
	}
	return Result(nil)
}
