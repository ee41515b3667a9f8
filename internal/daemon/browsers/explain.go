package browsers

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/policy/hint"
	"clawrun/sandbox/reach"
)

// Explain names the rule that kept a page from loading, if one did.
func (v Visit) Explain(result *call.Result, denials []reach.Denial) {
	address := cmp.Or(v.Call.URL, result.URL)
	if denials, _ = denialsOf(address, denials); len(denials) > 0 {
		result.Block(call.NetworkDenied, v.hint(address, denials))
	}
}

// whyBlocked names the rule that kept a page from reaching an address, or returns "".
func (v Visit) whyBlocked(address string, resolved bool, denials []reach.Denial) string {
	switch denials, certain := denialsOf(address, denials); {
	case certain:
		return "clawrun " + v.hint(address, denials)
	case resolved && len(denials) > 0:
		return "this may be because clawrun " + v.hint(address, denials)
	default:
		return ""
	}
}

func (v Visit) hint(address string, denials []reach.Denial) string {
	if last := len(denials) - 1; last >= 0 && denials[last].Kind == reach.DeniedOpened {
		return "blocked " + denials[last].Target + ", which has a rule in network.rules that the browser's requests cannot be held to; use a command such as curl"
	}
	return hint.Failure{Obstacles: api.Obstacles{Denials: denials, Mode: v.Network().Mode, Bounds: v.Plan.Bounds}, Errors: address, Profile: v.Plan.Profile.Name}.Line()
}

// denialsOf picks an address's denials from those of the whole browser. A denied
// connection does not say which name led to it, so for a name only the port can be compared.
func denialsOf(address string, denials []reach.Denial) (own []reach.Denial, certain bool) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, false
	}
	host := strings.ToLower(parsed.Hostname())
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}[parsed.Scheme])
	ip, _ := netip.ParseAddr(host)
	local := ip.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
	var possible []reach.Denial
	for _, d := range denials {
		target, _ := netip.ParseAddrPort(d.Target)
		switch samePort := d.Target == port || target.IsValid() && strconv.Itoa(int(target.Port())) == port; {
		case d.Target == host, d.Kind == reach.DeniedOpened && d.Target == net.JoinHostPort(host, port):
			own = append(own, d)
		case !samePort, d.Kind == reach.DeniedOpened, local != (d.Kind == reach.DeniedPort || target.Addr().IsLoopback()):
		case local, ip.IsValid() && ip == target.Addr():
			own = append(own, d)
		case !ip.IsValid(), !target.IsValid():
			possible = append(possible, d)
		}
	}
	if len(own) > 0 {
		return own, true
	}
	return possible, false
}
