package network

import (
	"encoding/binary"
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

func (c census) collect(family uint8, found map[uint16][]netip.Addr) error {
	const listening, requestSize = 10, unix.SizeofNlMsghdr + 56 // These are TCP_LISTEN, and a header plus struct inet_diag_req_v2.
	request, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{Len: requestSize, Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP})
	request = binary.NativeEndian.AppendUint32(append(request, family, unix.IPPROTO_TCP, 0, 0), 1<<listening)
	if _, err := unix.Write(int(c), append(request, make([]byte, requestSize-len(request))...)); err != nil {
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
