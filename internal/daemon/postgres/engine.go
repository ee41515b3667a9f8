// Package postgres reads and restores a PostgreSQL database.
//
// The schema comes from the server's own pg_dump, whose archive has an entry for each object with its dependencies. Rows come from COPY.
// Three tests keep a capture cheap: whether any transaction has ended, whether the catalogs have changed, and which tables have new or missing rows.
// A restore drops what differs and whatever depends on that, and makes it again from the image, in one transaction.
package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
)

const (
	// maintenanceDatabase is the one that a server has for tools to connect to.
	maintenanceDatabase = "postgres"
	// keepFor is how long an idle connection to it stays open.
	keepFor = 30 * time.Second
)

type engine struct {
	url   dburl.URL
	login databases.Login
	blobs dbimage.Blobs
	// lockWait is how long a lock that someone else holds is waited for.
	lockWait time.Duration

	// known is the newest state of an image. It is ahead of the image's own once the image has been found unchanged.
	known struct {
		image *dbimage.Image
		state state
	}
	// dumpers has the path of pg_dump for each major version of the server.
	dumpers map[int]string

	// kept is never a connection to the database itself or to a template, since that would block DROP DATABASE or CREATE DATABASE.
	mu         sync.Mutex
	kept       *conn
	idle       *time.Timer
	cannotKeep bool
}

// Open implements databases.Opener.
func Open(url dburl.URL, login databases.Login, blobs dbimage.Blobs) databases.Engine {
	return &engine{url: url, login: login, blobs: blobs, lockWait: 3 * time.Second, dumpers: map[int]string{}, cannotKeep: url.Name == maintenanceDatabase}
}

// Close implements databases.Engine.
func (e *engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.kept != nil {
		e.idle.Stop()
		e.kept.close()
		e.kept = nil
	}
}

// keptClock reads the server's clock over the kept connection. It returns the zero clock if there can be no such connection.
func (e *engine) keptClock(ctx context.Context) (now clock, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.kept != nil {
		if now, err = e.kept.clock(ctx); err == nil {
			e.idle.Reset(keepFor)
			return now, nil
		}
		e.idle.Stop()
		e.kept.close()
		e.kept = nil
	}
	if e.cannotKeep {
		return clock{}, nil
	} else if e.kept, err = e.connect(ctx, maintenanceDatabase); errors.Is(err, databases.ErrUnreachable) {
		return clock{}, err
	} else if e.cannotKeep = err != nil; e.cannotKeep {
		return clock{}, nil
	}
	e.idle = time.AfterFunc(keepFor, e.Close)
	return e.kept.opened, nil
}

// connectBeside opens a connection to another database of the server, from which this one can be created or dropped.
func (e *engine) connectBeside(ctx context.Context) (c *conn, err error) {
	for _, name := range []string{maintenanceDatabase, "template1"} {
		if name == e.url.Name {
			continue
		} else if c, err = e.connect(ctx, name); err == nil || errors.Is(err, databases.ErrUnreachable) {
			break
		}
	}
	return c, err
}
