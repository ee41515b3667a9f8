package databases

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
)

// database is one database's latest image, and the commands that are connected to it.
type database struct {
	service *Service
	key     string
	url     dburl.URL

	mu     sync.Mutex
	loaded bool
	image  *dbimage.Image
	// seen is the Seen of the last change that the image includes, and unsaved means that the files lag behind.
	seen    int64
	unsaved bool
	visits  []*visit // The oldest comes first.
	engine  Engine
	// untrusted has every directory that a command was known to write. It only grows, since a planted program outlasts its command.
	untrusted []string
	// logins has the one that the engine uses first, and then those that callers have offered since.
	logins []Login
}

// offer adds a caller's login, to be tried if the present one stops working.
func (d *database) offer(offered api.Login, untrusted []string) {
	const most = 4
	login := Login{Env: offered.Env, Account: d.service.Account, Password: offered.Password}
	for _, dir := range untrusted {
		if dir != "" && !slices.Contains(d.untrusted, dir) {
			d.untrusted = append(d.untrusted, dir)
			d.disconnect()
		}
	}
	if login.Password != "" {
		d.disconnect()
		d.logins = nil
	}
	if !slices.ContainsFunc(d.logins, func(known Login) bool { return slices.Equal(known.Env, login.Env) }) {
		d.logins = slices.Insert(d.logins[:min(len(d.logins), most-1)], min(len(d.logins), 1), login)
	}
}

func (d *database) disconnect() {
	if d.engine != nil {
		d.engine.Close()
	}
	d.engine = nil
}

// read returns the database as it is now, with whichever login works.
func (d *database) read(limit int64) (image *dbimage.Image, err error) {
	store := d.service.Store.Databases()
	sync, err := store.Begin()
	if err != nil {
		return nil, err
	}
	for range d.logins {
		if d.engine == nil {
			login := d.logins[0]
			login.Untrusted = d.untrusted
			d.engine = d.service.Open(d.url, login, store.Blobs())
		}
		err = panics.Catch(func() (err error) {
			image, err = d.engine.Capture(context.Background(), d.image, limit)
			return err
		})
		if _, tooLarge := errors.AsType[*TooLargeError](err); err == nil || tooLarge {
			break
		}
		d.disconnect()
		d.logins = append(d.logins[1:], d.logins[0])
	}
	if err != nil || image == d.image {
		return image, err
	}
	if !store.Has(image.Contents()) && d.image != nil { // The store has lost what the last image had saved.
		d.image = nil
		return d.read(limit)
	}
	return image, sync()
}

// refresh brings the image up to date, and gives what has changed to the command that did it, if there is one.
// asking is the visit whose operation is being made, or nil.
func (d *database) refresh(limit int64, asking *visit) error {
	d.load()
	active := map[*visit]bool{}
	for _, v := range d.visits {
		active[v] = v.takeActivity()
	}
	now, err := d.read(limit)
	if err != nil {
		for v, was := range active {
			if was {
				v.spoke.Store(true)
			}
		}
		return err
	} else if now == d.image && !d.unsaved {
		return nil
	}
	owner := d.ownerAmong(func(v *visit) bool { return active[v] || v.isActive() }, asking)
	if owner != nil && d.image != nil {
		d.give(owner, now)
	}
	return d.setImage(now)
}

// ownerAmong picks who made a change, of the commands that have talked to the server since the last image.
// The server does not tell, so a command goes before a job, and then the one that is asking, or else the newest.
func (d *database) ownerAmong(active func(*visit) bool, asking *visit) (owner *visit) {
	rank := func(v *visit) (rank int) {
		if !v.serves() {
			rank += 2
		}
		if v == asking {
			rank++
		}
		return rank
	}
	for _, v := range d.visits {
		if active(v) && rank(v) >= rank(cmp.Or(owner, v)) {
			owner = v
		}
	}
	return owner
}

func (d *database) contents() (contents []dbimage.Content) {
	if d.image != nil {
		contents = d.image.Contents()
	}
	for _, v := range d.visits {
		for _, change := range v.Changes {
			contents = append(contents, change.Contents()...)
		}
	}
	return contents
}
