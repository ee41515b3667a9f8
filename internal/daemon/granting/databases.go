package granting

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docker/go-units"

	"clawrun/internal/api"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/internal/policy/access"
	"clawrun/sandbox/reach"
)

// admitDatabases puts the databases among new grants behind their gates, and takes their first images. earlier has the grants as they were.
func (s *Service) admitDatabases(grants, earlier []api.Grant, login api.Login) (notes []string) {
	for _, grant := range grants {
		if grant.Kind != api.GrantDatabase {
			continue
		} else if !slices.Contains(earlier, grant) {
			s.EndUngated([]reach.Gate{access.GateOf(grant)})
		}
		name := dburl.Of(grant.Value).Name
		if grant.Prod {
			notes = append(notes, "the database "+name+" is in production: in every workspace, each command that connects to its server is held first, and nothing there can be undone")
		} else {
			image, err := s.Databases.Prime(grant, login)
			notes = append(notes, describeFirstImage(name, image, err))
		}
		switch {
		case login.Password == "":
		case grant.Prod:
			notes = append(notes, "the URL's password is not kept; commands find theirs in ~/.pgpass")
		default:
			notes = append(notes, "the URL's password is kept only until clawrund ends, and commands do not get it; put it in ~/.pgpass so that it lasts")
		}
	}
	return notes
}

func describeFirstImage(name string, image *dbimage.Image, err error) string {
	if err != nil {
		return describeNoImage(name, err)
	} else if len(image.Items) == 0 {
		return "the database " + name + " does not exist yet; it is in history from when a command creates it"
	}
	var tables, size int64
	for _, item := range image.Items {
		if item.Rows != nil {
			tables, size = tables+1, size+item.Rows.Data.Size
		}
	}
	noun := "tables"
	if tables == 1 {
		noun = "table"
	}
	return fmt.Sprintf("the database %s is in history: %d %s, with %s of rows", name, tables, noun, units.BytesSize(float64(size)))
}

func describeNoImage(name string, err error) string {
	if named, is := errors.AsType[*databases.Error](err); is {
		err = named.Err
	}
	follows, remedy := "each command that connects is held first", "remove the cause, and the next connection tries again"
	switch _, tooLarge := errors.AsType[*databases.TooLargeError](err); {
	case tooLarge:
		remedy = "to raise the limit, grant it again with --max-size"
	case errors.Is(err, databases.ErrUnreachable):
		follows, remedy = "connections are refused while clawrun cannot reach it", "start its server, or correct the URL"
	case errors.Is(err, databases.ErrLogin):
		remedy = "check the user in the URL, and put the password in ~/.pgpass"
	case errors.Is(err, databases.ErrProduction):
		remedy = "`clawrun grants --all` shows the workspace that has it with --prod"
	}
	return fmt.Sprintf("the grant stands, but the database %s is not in history (%v), so %s; %s", name, err, follows, remedy)
}
