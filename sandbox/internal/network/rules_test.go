package network

import (
	"net/netip"
	"testing"

	"clawrun/sandbox/reach"
)

// These tests only ask for decisions. No case connects anywhere or looks up a name.

func TestDestinationsAreJudgedByModeAndRange(t *testing.T) {
	ranges := []reach.Range{
		{Prefix: netip.MustParsePrefix("10.1.0.0/16"), Port: 5432}, {Prefix: netip.MustParsePrefix("fd00::/16")}, {Prefix: netip.MustParsePrefix("127.0.0.0/8")},
	}
	const admitted reach.DenialKind = ""
	for _, c := range []struct {
		mode   reach.Mode
		target string
		want   reach.DenialKind
	}{
		{reach.None, "10.1.2.3:5432", reach.DeniedNetwork},
		{reach.None, "192.0.0.1:53", reach.DeniedNetwork},
		{reach.Allowlist, "192.0.0.1:53", admitted},
		{reach.Allowlist, "192.0.0.3:443", admitted},
		{reach.Allowlist, "192.0.0.3:80", reach.DeniedProtocol},
		{reach.Allowlist, "203.0.113.7:443", reach.DeniedAddress},
		{reach.Allowlist, "10.1.2.3:5432", admitted},
		{reach.Open, "10.1.2.3:5432", admitted},
		{reach.Open, "10.1.2.3:22", reach.DeniedAddress},
		{reach.Open, "10.2.2.3:5432", reach.DeniedAddress},
		{reach.Open, "[fd00::9]:22", admitted},
		{reach.Open, "169.254.7.7:80", reach.DeniedAddress},
		{reach.Open, "192.0.0.3:443", reach.DeniedAddress},
		{reach.Open, "127.0.0.1:80", reach.DeniedAddress}, // A range cannot open the host's loopback.
		{reach.Open, "[::ffff:10.1.2.3]:5432", reach.DeniedAddress},
	} {
		n := &Network{Config: Config{Rules: func() reach.Network { return reach.Network{Mode: c.mode, Ranges: ranges} }}}
		got := admitted
		if denial := n.judge(netip.MustParseAddrPort(c.target)); denial != nil {
			got = denial.Kind
		}
		if got != c.want {
			t.Errorf("%s in the mode %s gives %q, want %q", c.target, c.mode, got, c.want)
		}
	}
}

func TestLocalAddressesAreNeverPublic(t *testing.T) {
	for _, address := range []string{
		"0.1.2.3", "10.0.0.1", "100.64.0.1", "127.0.0.1", "169.254.7.7", "172.16.0.1", "192.168.0.1", "224.0.0.1", "240.0.0.1",
		"::1", "fe80::1", "fd00::1", "fec0::1", "64:ff9b::10.0.0.1", "2002:a00:1::1",
	} {
		if isPublic(netip.MustParseAddr(address)) {
			t.Errorf("%s counts as public", address)
		}
	}
}

func TestAWildcardMatchesWholeLabels(t *testing.T) {
	rules := reach.Network{Domains: []string{"a.example", "*.b.example"}}
	for name, want := range map[string]bool{
		"a.example": true, "x.b.example": true, "x.y.b.example": true,
		"x.a.example": false, "b.example": false, "xb.example": false, "x.b.example.test": false,
	} {
		if got := allowsDomain(rules, name); got != want {
			t.Errorf("%s is allowed: %t", name, got)
		}
	}
}

func TestHostPortsNeedAGrant(t *testing.T) {
	for _, c := range []struct {
		rules reach.Network
		want  bool
	}{
		{reach.Network{Mode: reach.Open, HostPorts: []uint16{81}}, false},
		{reach.Network{Mode: reach.Allowlist, HostPorts: []uint16{80}}, true},
		{reach.Network{Mode: reach.None, HostPorts: []uint16{80}, AllHostPorts: true}, false},
		{reach.Network{Mode: reach.Open, AllHostPorts: true}, true},
		{reach.Network{Mode: reach.Open, AllHostPorts: true, ExceptPorts: []uint16{80}}, false},
		{reach.Network{Mode: reach.Open, AllHostPorts: true, ExceptPorts: []uint16{80}, HostPorts: []uint16{80}}, true},
	} {
		if got := grantsPort(c.rules, 80); got != c.want {
			t.Errorf("%+v grants port 80: %t", c.rules, got)
		}
	}
}
