// Package dburl reads the address of a database.
package dburl

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// URL is where a database is, and as whom to log in. It never has a password.
type URL struct {
	User string
	// Host is a name, an address, or the directory of the server's socket.
	Host string
	Port uint16
	Name string
	// Options are the parameters that say how to connect, such as sslmode.
	Options url.Values
}

const defaultPort = 5432

// kept are the parameters that matter to clawrun's own connection. The others, such as an ORM's, are dropped.
var kept = []string{"sslmode", "sslrootcert", "sslcert", "sslkey", "sslnegotiation", "channel_binding", "passfile", "service"}

// ErrEngine means that a URL names a kind of database that clawrun does not know.
var ErrEngine = errors.New("only PostgreSQL can be put in history, so the URL must start with postgres://")

// Parse reads postgres://USER@HOST:PORT/NAME, and returns any password apart. No error repeats the text, which may hold one.
func Parse(text string) (_ URL, password string, _ error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return URL{}, "", errors.New("that is no URL; write postgres://USER@HOST:PORT/NAME, with special characters percent-encoded")
	}
	// SQLAlchemy names its driver after a plus.
	if scheme, _, _ := strings.Cut(parsed.Scheme, "+"); scheme != "postgres" && scheme != "postgresql" {
		return URL{}, "", ErrEngine
	}
	query := parsed.Query()
	u := URL{
		User: cmp.Or(query.Get("user"), parsed.User.Username()), Host: cmp.Or(query.Get("host"), strings.ToLower(parsed.Hostname()), "localhost"),
		Name: cmp.Or(query.Get("dbname"), strings.TrimPrefix(parsed.Path, "/")), Options: url.Values{},
	}
	port, err := strconv.ParseUint(cmp.Or(query.Get("port"), parsed.Port(), strconv.Itoa(defaultPort)), 10, 16)
	switch u.Port = uint16(port); {
	case err != nil || port == 0:
		return URL{}, "", errors.New("the URL's port must be a number from 1 to 65535")
	case u.Name == "":
		return URL{}, "", errors.New("the URL names no database; write postgres://USER@HOST:PORT/NAME")
	case strings.Contains(u.Host, ","):
		return URL{}, "", errors.New("the URL names several hosts; give the primary's alone")
	case strings.ContainsFunc(u.User+u.Host+u.Name, func(r rune) bool { return r < ' ' }):
		return URL{}, "", errors.New("the URL has a control character in it; write postgres://USER@HOST:PORT/NAME")
	}
	for _, name := range kept {
		if query.Has(name) {
			u.Options.Set(name, query.Get(name))
		}
	}
	password, _ = parsed.User.Password()
	return u, cmp.Or(query.Get("password"), password), nil
}

// Of is Parse for what String has returned.
func Of(canonical string) URL {
	u, _, _ := Parse(canonical) // A value that does not parse gives the zero URL, which matches no server.
	return u
}

// String returns the one spelling that grants and history use.
func (u URL) String() string {
	out, options := url.URL{Scheme: "postgres", Host: u.Address(), Path: "/" + u.Name}, url.Values{}
	for name, values := range u.Options {
		options[name] = values
	}
	if u.User != "" {
		out.User = url.User(u.User)
	}
	if u.Socket() != "" {
		out.Host = ":" + strconv.Itoa(int(u.Port))
		options.Set("host", u.Host)
	}
	out.RawQuery = options.Encode()
	return out.String()
}

// Socket returns the path of the server's socket, or "" if the URL is for TCP.
func (u URL) Socket() string {
	if !path.IsAbs(u.Host) {
		return ""
	}
	return path.Join(u.Host, u.SocketName())
}

// SocketName returns the last part of the path of any socket of the server's.
func (u URL) SocketName() string { return fmt.Sprint(".s.PGSQL.", u.Port) }

// Address returns HOST:PORT, or the socket's path.
func (u URL) Address() string {
	return cmp.Or(u.Socket(), net.JoinHostPort(u.Host, strconv.Itoa(int(u.Port))))
}

// IsLocal reports whether the server is on this machine.
func (u URL) IsLocal() bool { return u.Socket() != "" || isLoopback(u.Host) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || err == nil && (address.IsLoopback() || address.IsUnspecified())
}

// IsAt reports whether HOST:PORT, or a socket's path, is the database's server. A local server is the same by port and by socket.
func (u URL) IsAt(address string) bool {
	if path.IsAbs(address) {
		return u.IsLocal() && path.Base(address) == u.SocketName()
	}
	host, port, err := net.SplitHostPort(address)
	return err == nil && port == strconv.Itoa(int(u.Port)) && (strings.EqualFold(host, u.Host) || u.IsLocal() && isLoopback(host))
}

// SameDatabase reports whether both name one database, as whichever user.
func (u URL) SameDatabase(other URL) bool { return u.Name == other.Name && u.IsAt(other.Address()) }
