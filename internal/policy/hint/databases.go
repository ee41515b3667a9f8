package hint

import (
	"net"
	"path"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/format/dburl"
)

// DatabaseGrant returns the command that would put in history a PostgreSQL database behind a grant, or "" if the grant does not look like a server's.
func DatabaseGrant(grant api.Grant) string {
	var host, written string
	switch grant.Kind {
	case api.GrantPort:
		host, written = "localhost", grant.Value
	case api.GrantAddress:
		host, written, _ = net.SplitHostPort(grant.Value) // An address without a port gets no offer.
	case api.GrantSocket:
		if number, found := strings.CutPrefix(path.Base(grant.Value), ".s.PGSQL."); found {
			host, written = path.Dir(grant.Value), number
		}
	default:
	}
	// Debian counts its clusters' ports up from 5432, and 54322 is Supabase's.
	port, err := strconv.ParseUint(written, 10, 16)
	if err != nil || grant.Kind != api.GrantSocket && (port < 5432 || port > 5435) && port != 54322 {
		return ""
	}
	return display.CommandLine([]string{"clawrun", "allow", "database", dburl.URL{User: "USER", Host: host, Port: uint16(port), Name: "NAME"}.String()})
}

func orDatabase(kind api.GrantKind, value string) string {
	if command := DatabaseGrant(api.Grant{Kind: kind, Value: value}); command != "" {
		return "; for PostgreSQL, `" + command + "` also makes its changes undoable"
	}
	return ""
}
