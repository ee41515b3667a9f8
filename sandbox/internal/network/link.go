package network

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"clawrun/internal/base/panics"
	"clawrun/sandbox/internal/thread"
)

const (
	mtu           = 65520
	largestPacket = 1 << 16
	guestDevice   = "eth0"
	ownDevice     = "task"
)

var guestHardware = [8]byte{0x02, 'c', 'l', 'a', 'w', 0x02}

// link is a packet socket on the far end of the task's veth pair. A TUN device
// would do, but /dev/net/tun is not open to ordinary users everywhere.
type link struct {
	*channel.Endpoint
	namespace int // This namespace holds only the far end of the veth pair.
	device    int
	socket    *os.File
	raw       syscall.RawConn
	window    int // One connection may have this many bytes in flight towards the socket.
}

func networkOrder(protocol uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, protocol))
}

func newLink(taskNamespace int) (*link, error) {
	l := &link{Endpoint: channel.New(0, mtu, ""), namespace: -1}
	// The task's kernel leaves checksums for a network card to fill in.
	l.LinkEPCapabilities = stack.CapabilityRXChecksumOffload
	err := thread.Run(func() error {
		if err := l.openFarEnd(taskNamespace); err != nil {
			return err
		}
		if err := unix.Setns(taskNamespace, unix.CLONE_NEWNET); err != nil {
			return err
		}
		return configureGuest()
	})
	if err != nil {
		l.close()
	}
	return l, err
}

func (l *link) openFarEnd(taskNamespace int) (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	if l.namespace, err = thread.Namespace("net"); err != nil {
		return err
	}
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MTU, attributes.Flags = ownDevice, mtu, net.FlagUp
	// The kernel takes up to a second to notice the carrier of a pair whose ends have the same index.
	attributes.Index = 1000
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerMTU, pair.PeerHardwareAddr, pair.PeerNamespace = guestDevice, mtu, guestHardware[:6], netlink.NsFd(taskNamespace)
	if err := netlink.LinkAdd(pair); err != nil {
		return err
	}
	l.device = pair.Index
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	l.socket = os.NewFile(uintptr(fd), "link")
	l.raw, _ = l.socket.SyscallConn() // This fails only for a nil file.
	const wantedQueue = 4 << 20
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, wantedQueue) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, wantedQueue) // A smaller queue also works.
	}
	queue, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	l.window = min(1<<20, max(2*largestPacket, queue/2))
	return errors.Join(err, unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: networkOrder(unix.ETH_P_ALL), Ifindex: l.device}))
}

func configureGuest() error {
	device, err := netlink.LinkByName(guestDevice)
	if err == nil {
		err = errors.Join(netlink.LinkSetARPOff(device), netlink.LinkSetUp(device))
	}
	if err != nil {
		return err
	}
	connect := func(own netip.Prefix) error {
		bits := own.Addr().BitLen()
		address := &netlink.Addr{IPNet: &net.IPNet{IP: own.Addr().AsSlice(), Mask: net.CIDRMask(own.Bits(), bits)}, Flags: unix.IFA_F_NODAD}
		everything := &net.IPNet{IP: make(net.IP, bits/8), Mask: net.CIDRMask(0, bits)}
		return errors.Join(netlink.AddrAdd(device, address),
			netlink.RouteAdd(&netlink.Route{LinkIndex: device.Attrs().Index, Dst: everything, Gw: own.Addr().Prev().AsSlice()}))
	}
	_ = connect(guest6) // The kernel may have no IPv6.
	return connect(guest4)
}

func (l *link) close() {
	if l.socket != nil {
		_ = l.socket.Close()
	}
	_ = unix.Close(l.namespace)
}

// receive hands the task's packets to the stack until the link is closed.
func (l *link) receive() {
	packet := make([]byte, largestPacket)
	for {
		size, err := l.socket.Read(packet)
		if errors.Is(err, os.ErrClosed) {
			return
		}
		l.inject(packet[:max(size, 0)])
	}
}

// inject hands a packet to the stack. One that the stack panics on is lost.
func (l *link) inject(packet []byte) {
	defer panics.Recover(nil)
	if protocol, carried := classify(packet); carried {
		inbound := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(packet)})
		defer inbound.DecRef()
		l.InjectInbound(protocol, inbound)
	}
}

// classify leaves out ICMP, since the stack would answer a ping to any address itself.
func classify(packet []byte) (protocol tcpip.NetworkProtocolNumber, carried bool) {
	switch version := header.IPVersion(packet); {
	case version == header.IPv4Version && len(packet) >= header.IPv4MinimumSize:
		return header.IPv4ProtocolNumber, header.IPv4(packet).TransportProtocol() != header.ICMPv4ProtocolNumber
	case version == header.IPv6Version && len(packet) >= header.IPv6MinimumSize:
		transport := header.IPv6(packet).TransportProtocol()
		return header.IPv6ProtocolNumber, transport == header.TCPProtocolNumber || transport == header.UDPProtocolNumber
	}
	return 0, false
}

// WritePackets implements stack.LinkEndpoint. A packet that cannot be sent is lost, as on a wire.
func (l *link) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for _, packet := range packets.AsSlice() {
		to := &unix.SockaddrLinklayer{Protocol: networkOrder(uint16(packet.NetworkProtocolNumber)), Ifindex: l.device, Halen: 6, Addr: guestHardware}
		_ = l.raw.Control(func(fd uintptr) { _, _ = unix.SendmsgBuffers(int(fd), packet.AsSlices(), nil, to, 0) })
	}
	return packets.Len(), nil
}
