package contact

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/exchange"
)

func TestWhatIsNotUndone(t *testing.T) {
	app := []dbimage.Summary{{URL: "postgres://me@localhost:5432/app"}}
	roles := append([]dbimage.Summary{{URL: app[0].URL, Uncovered: []string{"roles"}}}, app...)
	for _, c := range []struct {
		contacts  string
		databases []dbimage.Summary
		want      string
	}{
		{"example.com:443 example.com:80 192.0.2.1:53 git@example.com example.com:22", nil, ""},
		{"example.com:443 localhost:80 /run/a.sock db:3306", nil, "whatever was sent to /run/a.sock, db:3306, localhost:80"},
		{"localhost:5432", nil, "whatever was sent to localhost:5432"},
		{"localhost:5432 /run/pg/.s.PGSQL.5432", app, ""},
		{"localhost:5432 localhost:6379 db:5432", app, "whatever was sent to db:5432, localhost:6379"},
		{"localhost:5432 localhost:5432/live", app, "whatever was sent to localhost:5432/live"},
		{"localhost:5432", roles, "the changes to roles, on the server of the database app"},
		{"docker:/run/d.sock docker:2375", nil, "what Docker did: " + BeyondHistory + "|whatever was sent to docker:2375"},
	} {
		if got := strings.Join(Reach{Contacts: strings.Fields(c.contacts), Databases: c.databases}.NotUndone(), "|"); got != c.want {
			t.Errorf("%s: %q, want %q", c.contacts, got, c.want)
		}
	}
}

func TestWritesStandForAServiceWhoseRequestsAreSeen(t *testing.T) {
	for method, want := range map[string]string{"GET": "whatever was sent to localhost:82", "PUT": "whatever was sent to localhost:82|PUT localhost:81/a"} {
		requests := exchange.List{Hosts: []string{"localhost:81"}, Requests: []exchange.Request{{Method: method, Host: "localhost:81", Path: "/a"}}}
		reach := Reach{Contacts: []string{"localhost:81", "localhost:82"}, Requests: requests}
		if got := strings.Join(reach.NotUndone(), "|"); got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestShorteningHidesNoService(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all []string
		for i, port := range rapid.SliceOfN(rapid.SampledFrom([]int{443, 80, 6379}), 10, 70).Draw(t, "ports") {
			all = append(all, fmt.Sprintf("host%d:%d", i, port))
		}
		kept := Shorten(all)
		named := Reach{Contacts: kept}.Services()
		for _, service := range services(all) {
			if !slices.Contains(named, service) && (len(named) < 17 || named[16] != more) || len(kept) > 17 {
				t.Fatalf("%s is hidden in %v", service, kept)
			}
		}
	})
}
