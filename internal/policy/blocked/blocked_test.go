package blocked

import (
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

func domains(names ...string) (denials []reach.Denial) {
	for _, name := range names {
		denials = append(denials, reach.Denial{Kind: reach.DeniedDomain, Target: name})
	}
	return denials
}

func TestOnlyWhatAGrantWouldFixIsAskedFor(t *testing.T) {
	rules := Rules{Mode: reach.Allowlist, Domains: []string{"ok.test", "*.wild.test"}, Ports: []string{"80"}, Debugging: []uint16{9339}}
	ports := []reach.Denial{{Kind: reach.DeniedPort, Target: "80"}, {Kind: reach.DeniedPort, Target: "9339"}, {Kind: reach.DeniedPort, Target: "5432"}}
	for name, c := range map[string]struct {
		denials []reach.Denial
		want    []string
	}{
		"the latest first, once":  {domains("a.test", "b.test", "a.test"), []string{"a.test", "b.test"}},
		"search domains":          {domains("a.test.corp.example", "a.test", "db", "db.corp.example", "ok.test.corp.example"), []string{"a.test"}},
		"allowed since":           {domains("ok.test", "a.wild.test", "wild.test"), []string{"wild.test"}},
		"not on the internet":     {domains("printer.local", "_http._tcp.a.test", "10.0.0.1"), nil},
		"text that is not a name": {domains("*.com", "a.test\x1b[2J", "a.test b.test", "$(id).test", "-a.test", "аpple.com", "", strings.Repeat("a.", 200)+"test"), nil},
		"ports":                   {ports, []string{"5432"}},
		"other denials":           {[]reach.Denial{{Kind: reach.DeniedProtocol, Target: "80"}, {Kind: reach.DeniedNetwork, Target: "127.0.0.1:80"}}, nil},
	} {
		var got []string
		for _, grant := range Wanted(c.denials, rules) {
			got = append(got, grant.Value)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: asks for %q, want %q", name, got, c.want)
		}
	}
	if got := Wanted(domains("a.test"), Rules{Mode: reach.None}); got != nil {
		t.Errorf("asks for %v with no network", got)
	}
}

func TestAWayOutHasTheHighestRisk(t *testing.T) {
	for port, want := range map[string]string{"5432": "medium", "2375": "critical"} {
		if v := Verdict(api.Grant{Kind: api.GrantPort, Value: port}); v.Risk != want || strings.Contains(v.Reason, "way out") != (want == "critical") {
			t.Errorf("port %s: %+v", port, v)
		}
	}
}

func TestAGrantSettlesOnlyWhatItCovers(t *testing.T) {
	op := snapshot.Operation{Kind: snapshot.KindAccess, Workspace: "/p", Permit: "domain:www.a.test"}
	for value, want := range map[string]bool{"www.a.test": true, "*.a.test": true, "a.test": false, "*.www.a.test": false} {
		if Settles(api.Grant{Workspace: "/p", Kind: api.GrantDomain, Value: value}, op) != want || Settles(api.Grant{Workspace: "/q", Kind: api.GrantDomain, Value: value}, op) {
			t.Errorf("%s is judged wrongly", value)
		}
	}
}
