package network

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	contacts "clawrun/internal/format/contact"
)

// contact is a connection that left the task.
type contact struct {
	dialled netip.AddrPort // This is the address that the command passed to connect, or zero for datagrams.
	reached netip.AddrPort
	name    string
	at      time.Time
}

func (n *Network) noteContact(c contact) {
	const most = 256
	if names := n.names.of(c.reached.Addr()); c.name == "" && len(names) > 0 {
		c.name = names[len(names)-1]
	} else if c.name == "" {
		c.name = c.reached.Addr().String()
	}
	// However the command found a gated service, it has the name that was granted.
	if c.dialled.IsValid() && !isLoopback(c.reached.Addr()) {
		if gates := n.gatesAt(n.Rules().Gated, c.reached); gates != nil {
			c.name = gates[0].Host
		}
	}
	c.at = time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.contacts = slices.DeleteFunc(n.contacts, func(earlier contact) bool {
		return earlier.dialled == c.dialled && earlier.reached == c.reached && earlier.name == c.name
	})
	if len(n.contacts) >= most { // A fetch is forgotten before a service.
		at := max(0, slices.IndexFunc(n.contacts, func(earlier contact) bool { return contacts.IsForFetching(earlier.reached.Port()) }))
		n.contacts = slices.Delete(n.contacts, at, at+1)
	}
	n.contacts = append(n.contacts, c)
}

// ContactsSince returns, as HOST:PORT, the latest connections that were made to
// the dialled addresses, and the datagrams, which may be any command's in the task.
func (n *Network) ContactsSince(start time.Time, dialled []netip.AddrPort) (targets []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.contacts {
		target := net.JoinHostPort(c.name, strconv.Itoa(int(c.reached.Port())))
		if c.at.After(start) && (!c.dialled.IsValid() || slices.Contains(dialled, c.dialled)) && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}
