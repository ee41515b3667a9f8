package network

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"clawrun/sandbox/reach"
)

const (
	dnsPort   = 53
	httpsPort = 443
)

var (
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// These ranges are private too, though netip does not say so. The ranges for documentation and
	// benchmarks count as public: some VPNs map the whole internet into them.
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("168.63.129.16/32"), // This last address is Azure's host agent.
		netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
	}
)

// isPublic reports whether an address lies beyond the host and its local networks.
func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		return isPublic(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	if !address.IsGlobalUnicast() || address.IsPrivate() || slices.ContainsFunc(notPublic, func(r netip.Prefix) bool { return r.Contains(address) }) {
		return false
	}
	routes, err := netlink.RouteGet(address.AsSlice())
	if err != nil {
		return err == unix.ENETUNREACH || err == unix.EHOSTUNREACH //nolint:errorlint // The error is a bare errno. With no route, the dial fails anyway.
	}
	return !slices.ContainsFunc(routes, func(route netlink.Route) bool { return route.Type != unix.RTN_UNICAST })
}

func inRanges(rules reach.Network, target netip.AddrPort) bool {
	return slices.ContainsFunc(rules.Ranges, func(r reach.Range) bool {
		return r.Prefix.Contains(target.Addr()) && (r.Port == 0 || r.Port == target.Port())
	})
}

func allowsDomain(rules reach.Network, name string) bool {
	return slices.ContainsFunc(rules.Domains, func(pattern string) bool { return covers(pattern, name) })
}

// judge decides on a packet's destination. It returns nil to admit it.
func (n *Network) judge(target netip.AddrPort) *reach.Denial {
	rules, address := n.Rules(), target.Addr()
	switch {
	case rules.Mode == reach.None:
		return &reach.Denial{Kind: reach.DeniedNetwork, Target: target.String()}
	case target == netip.AddrPortFrom(gateway, dnsPort):
		return nil
	case address == relay && rules.Mode == reach.Allowlist:
		if target.Port() == httpsPort {
			return nil
		}
		return &reach.Denial{Kind: reach.DeniedProtocol, Target: strconv.Itoa(int(target.Port()))}
	case address.IsLoopback() || address.IsUnspecified() || address.Is4In6() || guest4.Contains(address):
	case inRanges(rules, target), n.isAt(endpointsOf(rules), target), rules.Mode == reach.Open && (isPublic(address) || n.isNamed(rules, target)):
		return nil
	}
	return &reach.Denial{Kind: reach.DeniedAddress, Target: target.String()}
}

// isNamed reports whether a private address is a resolver, a service or an allowed domain.
func (n *Network) isNamed(rules reach.Network, target netip.AddrPort) bool {
	if slices.Contains(hostResolvers(), target) {
		return true
	}
	if target.Addr().IsLinkLocalUnicast() {
		return false // Cloud metadata services are link-local, so no name may lead there.
	}
	hosts := slices.DeleteFunc(slices.Clone(rules.Domains), func(pattern string) bool { return pattern[0] == '*' })
	for _, service := range n.Services {
		if service.Port == target.Port() {
			hosts = append(hosts, service.Host)
		}
	}
	if slices.ContainsFunc(n.names.of(target.Addr()), func(name string) bool { return allowsDomain(rules, name) || slices.Contains(hosts, name) }) {
		return true
	}
	// A name from /etc/hosts never passes the resolver.
	return slices.ContainsFunc(hosts, func(host string) bool { return slices.Contains(n.lookUp(host), target.Addr()) })
}

func (n *Network) lookUp(host string) []netip.Addr {
	ctx, cancel := context.WithTimeout(n.ctx, 10*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // A name that does not resolve admits no address.
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return addresses
}
