package access

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgpassfile"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dburl"
	"clawrun/internal/policy/grants"
	"clawrun/profiles"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

// passFile is where a command finds the lines of the user's ~/.pgpass that are for its databases.
const passFile = "/.clawrun/pgpass"

// GatedDatabases returns the grants that a workspace's connections must pass: its own databases, and any workspace's in production.
func GatedDatabases(all []api.Grant, workspace string) []api.Grant {
	return slices.DeleteFunc(all, func(grant api.Grant) bool {
		return grant.Kind != api.GrantDatabase || grant.Workspace != workspace && !grant.Prod
	})
}

// GateOf returns the gate that a grant of a database puts before its server.
func GateOf(grant api.Grant) reach.Gate {
	url := dburl.Of(grant.Value)
	gate := reach.Gate{Service: reach.Service{Host: url.Host, Port: url.Port}, Terms: fmt.Sprint(grant.Value, " ", grant.Prod, grant.MaxSize)}
	if url.IsLocal() {
		gate.Host, gate.Socket = "localhost", url.SocketName()
	}
	return gate
}

// addDatabases opens the way to a workspace's databases that are reached by TCP, and lists the gates.
func addDatabases(rules *reach.Network, all []api.Grant, workspace string) {
	for _, grant := range GatedDatabases(all, workspace) {
		gate := GateOf(grant)
		if rules.Gated = append(rules.Gated, gate); grant.Workspace == workspace && dburl.Of(grant.Value).Socket() == "" {
			rules.Endpoints = append(rules.Endpoints, gate.Service)
		}
	}
}

// databases are those that a command may use.
type databases []dburl.URL

func databasesOf(profile profiles.Profile, granted grants.List) (urls databases) {
	if reach.Mode(profile.Network.Mode) == reach.None {
		return nil
	}
	for _, value := range granted.Values(api.GrantDatabase) {
		urls = append(urls, dburl.Of(value))
	}
	return urls
}

func (d databases) sockets() (sockets []string) {
	for _, url := range d {
		if url.Socket() != "" {
			sockets = append(sockets, url.Socket())
		}
	}
	return sockets
}

// logInWith reports whether one of a command's variables is a credential for one of the databases.
func (d databases) logInWith(given *command.Spec, name, value string) bool {
	if len(d) == 0 {
		return false
	} else if name != "PGPASSWORD" {
		named, _, err := dburl.Parse(strings.TrimPrefix(value, "jdbc:"))
		return err == nil && slices.ContainsFunc(d, named.SameDatabase)
	}
	// The password is another server's if the variables beside it say so.
	return slices.ContainsFunc(d, func(url dburl.URL) bool {
		return isServer(url, cmp.Or(given.Getenv("PGHOSTADDR"), given.Getenv("PGHOST"), "*"), cmp.Or(given.Getenv("PGPORT"), "*"))
	})
}

// isServer reports whether libpq's words for a host and a port, in which * stands for any, name a database's server.
func isServer(url dburl.URL, host, port string) bool {
	own := strconv.Itoa(int(url.Port))
	return (port == "*" || port == own) && (host == "*" || path.IsAbs(host) && url.IsLocal() || url.IsAt(net.JoinHostPort(host, own)))
}

// offerPasswords gives the command a password file with only its databases' lines, in place of the user's, which is hidden.
func (p *Plan) offerPasswords(urls databases, user *command.Spec, account string) {
	files := &p.Sandbox.Files
	if len(urls) == 0 || namedBy(p.Profile.Environment.Remove, "PGPASSFILE") {
		return
	}
	name := cmp.Or(user.Getenv("PGPASSFILE"), path.Join(files.Home, ".pgpass"))
	if !path.IsAbs(name) || slices.Contains(files.Readable, name) || !safefs.MatchesAbove(files.Hidden, name) {
		return
	}
	if lines := urls.passwordLines(string(readSettings(name, files.Roots)), cmp.Or(user.Getenv("PGUSER"), account)); lines != "" {
		files.Secrets = map[string]string{passFile: lines}
		p.Command.Setenv("PGPASSFILE", passFile)
	}
}

// passwordLines returns the lines of a password file that a login to one of the databases would use.
func (d databases) passwordLines(content, defaultUser string) string {
	var kept strings.Builder
	for _, url := range d {
		var hosts []string
		for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
			file, err := pgpassfile.ParsePassfile(strings.NewReader(line))
			if err != nil || len(file.Entries) == 0 {
				continue
			}
			entry := file.Entries[0]
			fits := isServer(url, entry.Hostname, entry.Port) && slices.Contains([]string{"*", url.Name}, entry.Database) &&
				slices.Contains([]string{"*", cmp.Or(url.User, defaultUser)}, entry.Username)
			// The first line that fits is the one in use. A later one, such as a catch-all, has another server's password.
			if !fits || slices.Contains(hosts, entry.Hostname) || slices.Contains(hosts, "*") || entry.Hostname == "*" && slices.Contains(hosts, url.Host) {
				continue
			}
			hosts = append(hosts, entry.Hostname)
			kept.WriteString(strings.TrimRight(line, "\r\n") + "\n")
		}
	}
	return kept.String()
}
