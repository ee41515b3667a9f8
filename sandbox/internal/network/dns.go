package network

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"clawrun/sandbox/reach"
)

const (
	dnsPatience  = 10 * time.Second
	largestQuery = 4096
)

// ResolvConf returns the host's resolv.conf as a task needs it.
func ResolvConf(hosts string) string {
	conf := "nameserver " + gateway.String() + "\n"
	for line := range strings.Lines(hosts) {
		if fields := strings.Fields(line); len(fields) > 1 && slices.Contains([]string{"search", "domain", "options"}, fields[0]) {
			conf += strings.Join(fields, " ") + "\n"
		}
	}
	return conf
}

// hostResolvers is read each time, since a laptop changes networks under a warm task.
func hostResolvers() []netip.AddrPort {
	conf, _ := os.ReadFile("/etc/resolv.conf")
	var resolvers []netip.AddrPort
	for line := range strings.Lines(string(conf)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			if address, err := netip.ParseAddr(fields[1]); err == nil {
				resolvers = append(resolvers, netip.AddrPortFrom(address, dnsPort))
			}
		}
	}
	if len(resolvers) == 0 {
		return []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), dnsPort)}
	}
	return resolvers
}

func (n *Network) serveDNSStream(inside stream) {
	for {
		_ = inside.SetDeadline(time.Now().Add(2 * dnsPatience))
		query, err := readFramed(inside)
		if err != nil || writeFramed(inside, n.answer("tcp", query)) != nil {
			return
		}
	}
}

func readFramed(from io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	message := make([]byte, size)
	_, err := io.ReadFull(from, message)
	return message, err
}

func writeFramed(to io.Writer, message []byte) error {
	_, err := to.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...))
	return err
}

func plainName(name dnsmessage.Name) string {
	return strings.ToLower(strings.TrimSuffix(name.String(), "."))
}

// answer replies to one query. Outside Open mode it asks only for the rules' own
// names, so a name cannot carry data out.
func (n *Network) answer(protocol string, query []byte) []byte {
	var parser dnsmessage.Parser
	asked, _ := parser.Start(query)
	reply := dnsmessage.Message{Header: dnsmessage.Header{ID: asked.ID, Response: true, RecursionDesired: asked.RecursionDesired, RecursionAvailable: true}}
	question, err := parser.Question()
	if err == nil {
		reply.Questions = []dnsmessage.Question{question}
	}
	switch rules, name := n.Rules(), plainName(question.Name); {
	case err != nil || asked.Response || asked.OpCode != 0:
		reply.RCode = dnsmessage.RCodeFormatError
	case rules.Mode == reach.Open:
		if answer := n.askHost(protocol, query); answer != nil {
			n.names.learn(name, answer)
			return answer
		}
		reply.RCode = dnsmessage.RCodeServerFailure
	default:
		if addresses, allowed := n.addressesOf(rules, name); allowed && rules.Mode == reach.Allowlist {
			reply.Answers = records(question, addresses)
		} else if reply.RCode = dnsmessage.RCodeNameError; !strings.HasSuffix(name, ".arpa") {
			n.deny(reach.Denial{Kind: reach.DeniedDomain, Target: name})
		}
	}
	packed, _ := reply.Pack() // The client ignores an empty reply as it would a lost one.
	n.names.learn(plainName(question.Name), packed)
	return packed
}

func records(question dnsmessage.Question, addresses []netip.Addr) (answers []dnsmessage.Resource) {
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
	for _, address := range addresses {
		if address.Is4() && question.Type == dnsmessage.TypeA {
			answers = append(answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address.As4()}})
		} else if address.Is6() && question.Type == dnsmessage.TypeAAAA {
			answers = append(answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}})
		}
	}
	return answers
}

// askHost returns the first useful answer of the host's resolvers, or else the last.
func (n *Network) askHost(protocol string, query []byte) (answer []byte) {
	resolvers := hostResolvers()
	for _, resolver := range resolvers {
		conn, err := (&net.Dialer{Timeout: dnsPatience}).DialContext(n.ctx, protocol, resolver.String())
		if err != nil {
			continue
		}
		// The command's resolver waits five seconds for its one server, so the host's servers share that time.
		_ = conn.SetDeadline(time.Now().Add(4500 * time.Millisecond / time.Duration(len(resolvers))))
		reply, err := exchange(conn, protocol, query)
		_ = conn.Close()
		if header, malformed := new(dnsmessage.Parser).Start(reply); err == nil && malformed == nil {
			if answer = reply; header.RCode != dnsmessage.RCodeServerFailure && header.RCode != dnsmessage.RCodeRefused {
				break
			}
		}
	}
	return answer
}

func exchange(conn net.Conn, protocol string, query []byte) ([]byte, error) {
	if protocol == "tcp" {
		if err := writeFramed(conn, query); err != nil {
			return nil, err
		}
		return readFramed(conn)
	}
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	reply := make([]byte, largestPacket)
	size, err := conn.Read(reply)
	return reply[:size], err
}

// names remembers which names the task was told to find at which addresses.
type names struct {
	mu    sync.Mutex
	known map[netip.Addr][]string
}

func (m *names) learn(name string, answer []byte) {
	var message dnsmessage.Message
	if message.Unpack(answer) != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	const mostAddresses, mostNames = 4096, 16
	if m.known == nil || len(m.known) > mostAddresses {
		m.known = map[netip.Addr][]string{}
	}
	for _, record := range message.Answers {
		var address netip.Addr
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			address = netip.AddrFrom4(body.A)
		case *dnsmessage.AAAAResource:
			address = netip.AddrFrom16(body.AAAA)
		}
		if address.IsValid() { // The latest name comes last, since a connection to a shared address is most likely for that one.
			others := slices.DeleteFunc(slices.Clone(m.known[address]), func(known string) bool { return known == name })
			m.known[address] = append(others[max(0, len(others)-mostNames):], name)
		}
	}
}

func (m *names) of(address netip.Addr) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.known[address]
}
