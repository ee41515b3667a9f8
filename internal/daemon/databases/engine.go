// Package databases keeps granted databases in history. It takes an image before a command's first
// connection, compares it afterwards, and restores it. What is particular to a kind of server is behind Engine.
package databases

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/go-units"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
)

// Engine reads and restores one database. Its methods are called one at a time.
type Engine interface {
	// Capture returns the database as it is now, from one consistent snapshot. last is an earlier image of it, or nil.
	// If nothing has changed, it returns last itself, and quickly. It saves only the tables that have changed.
	// Unless limit is 0, a database of more bytes is a *TooLargeError.
	Capture(ctx context.Context, last *dbimage.Image, limit int64) (*dbimage.Image, error)
	// Prepare takes the database from its image now to target, with no trigger firing, in a transaction that is left open.
	// If what it would replace is no longer as in now, or the server refuses, the error is a *dbimage.RefusedError.
	Prepare(ctx context.Context, now, target *dbimage.Image) (Restore, error)
	// Close ends any connection that was kept.
	Close()
}

// Restore is an open transaction. One of its methods must end it.
type Restore interface {
	// Commit returns an image that has target's items, and that Capture can take as last.
	Commit(ctx context.Context) (*dbimage.Image, error)
	Abort()
}

// Opener returns an engine. It does not connect yet.
type Opener func(url dburl.URL, login Login, blobs dbimage.Blobs) Engine

// Login is where the credentials are to be found. It is kept in memory only.
type Login struct {
	// Env has the user's HOME, PATH and the variables of the database's own clients.
	Env []string
	// Account is the name of the user's account, which is the default role.
	Account string
	// Password is the one that was in the URL when it was granted.
	Password string
	// Untrusted has the directories that commands can write, from which no program may be run.
	Untrusted []string
}

// An engine's error wraps one of these if it is the cause.
var (
	ErrUnreachable = errors.New("the server does not answer")
	ErrLogin       = errors.New("the server refused clawrun's login")
)

// TooLargeError means that a database is over the size up to which images are made.
type TooLargeError struct{ Size, Limit int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("it has %s, over the limit of %s", units.BytesSize(float64(e.Size)), units.BytesSize(float64(e.Limit)))
}
