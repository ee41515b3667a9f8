package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/format/dburl"
	"clawrun/profiles"
)

// databaseFlags are those of allow that only a database takes.
type databaseFlags struct {
	prod    bool
	maxSize string
}

func (f *databaseFlags) addTo(allow *cobra.Command) {
	allow.Flags().BoolVar(&f.prod, "prod", false, "for a database: hold every command that connects, and never copy or restore it")
	allow.Flags().StringVar(&f.maxSize, "max-size", "", "for a database: the `SIZE` up to which it is in history (default 1GiB)")
}

// check refuses the flags where they would have no effect.
func (f *databaseFlags) check(allow *cobra.Command, kind api.GrantKind) error {
	switch sized := allow.Flags().Changed("max-size"); {
	case kind != api.GrantDatabase && (sized || allow.Flags().Changed("prod")):
		return misused(allow, "only a database takes --prod or --max-size")
	case sized && f.prod:
		return misused(allow, "a database with --prod is never copied, so it takes no --max-size")
	case sized && new(profiles.Size).UnmarshalText([]byte(f.maxSize)) != nil:
		return misused(allow, "--max-size takes a size of at least 1MiB, such as 500MiB or 4GiB")
	}
	return nil
}

// databaseGrant reads the arguments of `allow database`. No error repeats them, since they may hold a password.
func (g granting) databaseGrant(flags databaseFlags) (_ api.Grant, password string, _ error) {
	if len(g.args) != 2 {
		return api.Grant{}, "", errors.New("allow database takes one URL, as in postgres://USER@HOST:PORT/NAME")
	}
	url, password, err := dburl.Parse(g.args[1])
	switch socket := url.Socket(); {
	case err != nil:
		return api.Grant{}, "", err
	case !utf8.ValidString(g.workspace):
		return api.Grant{}, "", fmt.Errorf("the grant %w", errNotText)
	case socket != "" && (safefs.Within(socket, g.workspace) || safefs.Resolve(socket, safefs.FileType).DependsOn([]string{g.workspace})):
		return api.Grant{}, "", fmt.Errorf("%s lies in the workspace, where no socket of the host's can be shown; have the server put it elsewhere, or name its port", display.Word(socket))
	}
	var limit profiles.Size
	if flags.maxSize != "" {
		err = limit.UnmarshalText([]byte(flags.maxSize))
	}
	return api.Grant{Workspace: g.workspace, Kind: api.GrantDatabase, Value: url.String(), Prod: flags.prod, MaxSize: limit.Bytes}, password, err
}

func (a *app) allowDatabase(daemon client.Client, g granting, flags databaseFlags) error {
	grant, password, err := g.databaseGrant(flags)
	if err != nil {
		return api.Fail(api.Misused, "%v", err)
	} else if a.key != "" {
		return errTakesNoKey
	}
	reply, err := daemon.Ask(api.Request{Allow: []api.Grant{grant}, Login: api.Login{Password: password}}, nil)
	if shell.Say(reply.Notes...); err != nil {
		return err
	}
	return a.confirm("Allowed %s in %s.\n", []api.Grant{grant})
}

// namedDatabases returns the workspace's grants that the arguments of `revoke database` name, each by a URL or by the database's name.
func (a *app) namedDatabases(daemon client.Client, g granting) (named []api.Grant, _ error) {
	reply, err := a.ask(daemon, api.Request{Grants: true})
	if err != nil {
		return nil, err
	}
	for _, written := range g.args[1:] {
		wanted, _, err := dburl.Parse(written)
		isURL := strings.Contains(written, "://")
		if isURL && err != nil {
			return nil, api.Fail(api.Misused, "%v", err)
		}
		found := slices.DeleteFunc(slices.Clone(reply.Grants), func(grant api.Grant) bool {
			url := dburl.Of(grant.Value)
			return grant.Kind != api.GrantDatabase || grant.Workspace != g.workspace || isURL && !url.SameDatabase(wanted) || !isURL && url.Name != written
		})
		if len(found) == 0 {
			return nil, api.Fail(api.Misused, "%s has no grant of that database; `clawrun grants` lists them", cmp.Or(g.workspace, "home"))
		} else if len(found) > 1 {
			return nil, api.Fail(api.Misused, "several databases have that name; give the URL, as `clawrun grants` lists it")
		}
		named = append(named, found...)
	}
	return named, nil
}

func describeDatabase(grant api.Grant) string {
	switch {
	case grant.Prod:
		return " (production)"
	case grant.MaxSize > 0:
		return " (up to " + units.BytesSize(float64(grant.MaxSize)) + ")"
	}
	return ""
}
