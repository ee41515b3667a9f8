package network

import (
	"encoding/binary"
	"math"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// census asks the kernel for the TCP listeners of the namespace that it was
// opened in. /proc/net/tcp would walk every connection of the machine.
type census int

func openCensus() (census, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	return census(fd), err
}

func (c census) close() { _ = unix.Close(int(c)) }

// listeners returns the addresses that are listened on, by port.
func (c census) listeners() (map[uint16][]netip.Addr, error) {
	found := map[uint16][]netip.Addr{}
	err := c.collect(unix.AF_INET, found)
	_ = c.collect(unix.AF_INET6, found) // The kernel may have no IPv6.
	return found, err
}

// socketID is struct inet_diag_sockid.
type socketID [48]byte

func (c census) ask(flags uint16, family uint8, states uint32, id socketID) error {
	const requestSize = unix.SizeofNlMsghdr + 56 // This is a header plus struct inet_diag_req_v2.
	request, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{Len: requestSize, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | flags})
	request = binary.NativeEndian.AppendUint32(append(request, family, unix.IPPROTO_TCP, 0, 0), states)
	_, err := unix.Write(int(c), append(request, id[:]...))
	return err
}

// cookie returns the kernel's number, which is never reused, for the socket that is connected from one address to another.
func (c census) cookie(from, to netip.AddrPort) (cookie uint64, found bool) {
	const atCookie = 40
	var id socketID
	binary.BigEndian.PutUint16(id[0:], from.Port())
	binary.BigEndian.PutUint16(id[2:], to.Port())
	copy(id[4:], from.Addr().AsSlice())
	copy(id[20:], to.Addr().AsSlice())
	binary.NativeEndian.PutUint64(id[atCookie:], math.MaxUint64) // This is INET_DIAG_NOCOOKIE.
	family := uint8(unix.AF_INET6)
	if from.Addr().Is4() {
		family = unix.AF_INET
	}
	if c.ask(0, family, math.MaxUint32, id) != nil {
		return 0, false
	}
	buffer := make([]byte, 4<<10)
	size, _ := unix.Read(int(c), buffer)
	messages, _ := syscall.ParseNetlinkMessage(buffer[:max(size, 0)])
	if len(messages) == 0 || messages[0].Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return 0, false
	}
	halves := messages[0].Data[4+atCookie:]
	return uint64(binary.NativeEndian.Uint32(halves)) | uint64(binary.NativeEndian.Uint32(halves[4:]))<<32, true
}

func (c census) collect(family uint8, found map[uint16][]netip.Addr) error {
	const listening = 10 // This is TCP_LISTEN.
	if err := c.ask(unix.NLM_F_DUMP, family, 1<<listening, socketID{}); err != nil {
		return err
	}
	for buffer := make([]byte, 32<<10); ; {
		size, err := unix.Read(int(c), buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		if err != nil {
			return err
		}
		for _, message := range messages {
			if message.Header.Type == unix.NLMSG_DONE || message.Header.Type == unix.NLMSG_ERROR {
				if code := int32(binary.NativeEndian.Uint32(message.Data)); code < 0 {
					return syscall.Errno(-code)
				}
				return nil
			}
			// struct inet_diag_msg has the port at 4, and the address at 8.
			port, address := binary.BigEndian.Uint16(message.Data[4:]), netip.AddrFrom16([16]byte(message.Data[8:])).Unmap()
			if family == unix.AF_INET {
				address = netip.AddrFrom4([4]byte(message.Data[8:]))
			}
			found[port] = append(found[port], address)
		}
	}
}
