// Package postgres reads and restores a PostgreSQL database.
package postgres

import (
	"github.com/jackc/pgx/v5"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
)

var _ = pgx.Connect

// Open implements databases.Opener.
func Open(dburl.URL, databases.Login, dbimage.Blobs) databases.Engine { return nil }
