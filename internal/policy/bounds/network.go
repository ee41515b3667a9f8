package bounds

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/overlap"
	"clawrun/internal/format/dburl"
	"clawrun/sandbox/reach"
)

const noNetwork = `sets network.mode to "none"`

// Network takes from a command's rules all that the policy does not admit, whatever has put it there.
func Network(b *api.Bounds, rules reach.Network) reach.Network {
	switch {
	case b == nil:
		return rules
	case b.Broken || b.Mode == reach.None:
		return reach.Network{Mode: reach.None, Gated: rules.Gated}
	case b.Domains.Set && rules.Mode == reach.Open:
		rules.Mode, rules.Domains = reach.Allowlist, b.Domains.Items
	case b.Domains.Set:
		rules.Domains = overlap.Of(rules.Domains, b.Domains.Items, overlap.Domain)
	}
	if b.Ranges.Set {
		rules.Ranges = overlap.Of(rules.Ranges, b.Ranges.Items, coversRange)
	}
	unlisted := func(service reach.Service) bool {
		return whyNotHost(b, service.Host, strconv.Itoa(int(service.Port))) != ""
	}
	rules.Endpoints, rules.Proxies = slices.DeleteFunc(slices.Clone(rules.Endpoints), unlisted), slices.DeleteFunc(slices.Clone(rules.Proxies), unlisted)
	if b.Ports.Set {
		boundPorts(b.Ports.Items, &rules)
	}
	return rules
}

// HostRefusal returns a clause that says why the policy does not admit a port of a name or an address, or "".
func HostRefusal(b *api.Bounds, host, port string) string {
	if b == nil || whyNotHost(b, host, port) == "" {
		return ""
	}
	return Says(b, whyNotHost(b, host, port))
}

func boundPorts(listed []string, rules *reach.Network) {
	wide := *rules
	rules.HostPorts, rules.AllHostPorts = nil, false
	for _, written := range listed {
		if port := portOf(written); slices.Contains(wide.HostPorts, port) || wide.AllHostPorts && !slices.Contains(wide.ExceptPorts, port) {
			rules.HostPorts = append(rules.HostPorts, port)
		}
	}
	if wide.Published != nil {
		rules.Published = func(port uint16) bool {
			return slices.Contains(listed, strconv.Itoa(int(port))) && wide.Published(port)
		}
	}
}

func portOf(written string) uint16 {
	port, _ := strconv.ParseUint(written, 10, 16)
	return uint16(port)
}

func coversRange(wide, narrow reach.Range) bool {
	return wide.Prefix.Bits() <= narrow.Prefix.Bits() && wide.Prefix.Contains(narrow.Prefix.Addr()) && (wide.Port == 0 || wide.Port == narrow.Port)
}

func whyNotService(b *api.Bounds, written, usualPort string) string {
	host, _ := api.ParseHost(written)
	return whyNotHost(b, host.Name, cmp.Or(host.Port, usualPort))
}

func whyNotDatabase(b *api.Bounds, url dburl.URL) string {
	if url.Socket() != "" {
		return whyNotSocket(b, url.Socket())
	}
	return whyNotHost(b, url.Host, strconv.Itoa(int(url.Port)))
}

// whyNotHost judges a name by the domains, an address by the ranges, and the host's loopback by the ports.
func whyNotHost(b *api.Bounds, host, port string) string {
	address, err := netip.ParseAddr(host)
	switch address = address.Unmap(); {
	case b.Mode == reach.None:
		return noNetwork
	case port != "" && (address.IsLoopback() || address.IsUnspecified() || host == "localhost"):
		return unlisted(b.Ports, port, overlap.Same, "network.host_ports")
	case err == nil:
		return whyNotRange(b, netip.AddrPortFrom(address, portOf(port)).String())
	case port != "" && strings.HasSuffix(host, ".localhost") && b.Ports.Set && !slices.Contains(b.Ports.Items, port):
		return "does not list " + port + " in network.host_ports"
	default: // A resolver may send a name below localhost anywhere, so it too must be listed.
		return unlisted(b.Domains, host, overlap.Domain, "network.allow")
	}
}

func whyNotRange(b *api.Bounds, written string) string {
	var wanted reach.Range
	if prefix, err := netip.ParsePrefix(written); err == nil {
		wanted.Prefix = prefix
	} else {
		target, _ := netip.ParseAddrPort(written)
		address, _ := netip.ParseAddr(written)
		address = cmp.Or(address, target.Addr()).Unmap().WithZone("")
		wanted = reach.Range{Prefix: netip.PrefixFrom(address, address.BitLen()), Port: target.Port()}
	}
	return cmp.Or(when(b.Mode == reach.None, noNetwork), when(b.Ranges.Set && !overlap.Covered(wanted, b.Ranges.Items, coversRange), "does not list "+written+" in network.addresses"))
}
