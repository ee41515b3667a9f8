package postgres

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgpassfile"
	"github.com/jackc/pgservicefile"

	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dburl"
)

// variables has the variable of each connection parameter that a login may give. Where to connect is always the URL's to say.
var variables = map[string]string{
	"user": "PGUSER", "password": "PGPASSWORD", "passfile": "PGPASSFILE", "channel_binding": "PGCHANNELBINDING",
	"sslmode": "PGSSLMODE", "sslrootcert": "PGSSLROOTCERT", "sslcert": "PGSSLCERT", "sslkey": "PGSSLKEY", "sslnegotiation": "PGSSLNEGOTIATION",
}

// credentials say how to log in, with libpq's names for the parameters.
type credentials struct {
	parameters map[string]string
	// passedOver has a sentence for each file that was not read, for when the login fails.
	passedOver []string
}

func getenv(login databases.Login, name string) string {
	for _, entry := range slices.Backward(login.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func inHome(login databases.Login, name string) string {
	if home := getenv(login, "HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, name)
	}
	return ""
}

// findCredentials follows libpq's order: the URL, then the service, then the variables, then the files in the home directory.
func findCredentials(url dburl.URL, login databases.Login) (credentials, error) {
	c := credentials{parameters: map[string]string{}}
	service, p := c.service(login, cmp.Or(url.Options.Get("service"), getenv(login, "PGSERVICE"))), c.parameters
	for name, variable := range variables {
		p[name] = cmp.Or(url.Options.Get(name), service[name], getenv(login, variable))
	}
	p["host"], p["port"] = url.Host, strconv.Itoa(int(url.Port))
	p["user"], p["password"] = cmp.Or(url.User, p["user"], login.Account), cmp.Or(login.Password, p["password"])
	if p["password"] == "" {
		p["password"] = c.passwordFromFile(url, login, cmp.Or(p["passfile"], inHome(login, ".pgpass")))
	}
	p["passfile"] = ""
	for name, usual := range map[string]string{"sslrootcert": "root.crt", "sslcert": "postgresql.crt", "sslkey": "postgresql.key"} {
		if usual = inHome(login, ".postgresql/"+usual); p[name] == "" && isRegular(usual) {
			p[name] = usual
		} else if p[name] != "" && p[name] != "system" && !isRegular(p[name]) {
			return c, fmt.Errorf("%s is %q, which is not the absolute path of a file; give the whole path in the URL", name, p[name])
		}
	}
	return c, nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return filepath.IsAbs(path) && err == nil && info.Mode().IsRegular()
}

func (c *credentials) service(login databases.Login, name string) map[string]string {
	if name == "" {
		return nil
	}
	own := cmp.Or(getenv(login, "PGSERVICEFILE"), inHome(login, ".pg_service.conf"))
	for _, path := range []string{own, filepath.Join(cmp.Or(getenv(login, "PGSYSCONFDIR"), "/etc/postgresql-common"), "pg_service.conf")} {
		// The parser's errors quote the file, which may hold a password.
		if file, err := pgservicefile.ParseServicefile(c.read(login, path, 0)); err != nil {
			c.passedOver = append(c.passedOver, path+" is no service file")
		} else if service, err := file.GetService(name); err == nil {
			return service.Settings
		}
	}
	c.passedOver = append(c.passedOver, fmt.Sprintf("the service %q was not found", name))
	return nil
}

func (c *credentials) passwordFromFile(url dburl.URL, login databases.Login, path string) string {
	file, err := pgpassfile.ParsePassfile(c.read(login, path, 0o077))
	if err != nil {
		return ""
	}
	password := file.FindPassword(url.Host, c.parameters["port"], url.Name, c.parameters["user"])
	if password == "" && url.Socket() != "" {
		return file.FindPassword("localhost", c.parameters["port"], url.Name, c.parameters["user"])
	}
	return password
}

// read returns a file's text, or none if it is missing, could be a command's work, or has any of the forbidden mode bits.
func (c *credentials) read(login databases.Login, path string, forbidden os.FileMode) io.Reader {
	var text []byte
	info, err := os.Stat(path)
	switch {
	case path != "" && !filepath.IsAbs(path):
		err = errors.New("its path is relative")
	case err != nil || !info.Mode().IsRegular():
		err = nil
	case !isTrusted(login, path):
		err = errors.New("commands can write there")
	case info.Mode()&forbidden != 0:
		err = errors.New("others can read it (chmod 600 mends that)")
	default:
		text, err = os.ReadFile(path)
	}
	if err != nil {
		c.passedOver = append(c.passedOver, fmt.Sprintf("%s was not read, since %v", path, err))
	}
	return bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF")))
}

// isTrusted reports whether no command can have written a file, or a link on the way to it.
func isTrusted(login databases.Login, path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	untrusted := slices.Clone(login.Untrusted)
	for _, dir := range login.Untrusted {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			untrusted = append(untrusted, resolved)
		}
	}
	return !safefs.Resolve(path, safefs.FileType).DependsOn(untrusted)
}

// connectionString has all but the password, so that no error can repeat it.
func (c credentials) connectionString() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.parameters)) {
		if value := c.parameters[name]; name != "password" && (value != "" || name == "passfile") {
			fmt.Fprintf(&text, "%s='%s' ", name, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value))
		}
	}
	return text.String()
}

// environment gives the same login to a program that uses libpq.
func (c credentials) environment() []string {
	env := []string{"PGHOST=" + c.parameters["host"], "PGPORT=" + c.parameters["port"], "PGPASSFILE=/dev/null/none", "PGGSSENCMODE=disable"}
	for name, variable := range variables {
		if value := c.parameters[name]; value != "" {
			env = append(env, variable+"="+value)
		}
	}
	return env
}
