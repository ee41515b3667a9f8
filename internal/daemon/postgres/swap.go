package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
)

// A database cannot be created or dropped in a transaction, but it can be renamed in one. So a new one is built under
// a spare name, one transaction gives the old one another spare name and the new one the real name, and then the old one is dropped.

const sparePattern = "^clawrun_(new|old)_[0-9a-f]{16}$"

func (e *engine) spare(age string) string {
	return fmt.Sprintf("clawrun_%s_%.8x", age, sha256.Sum256([]byte(e.url.Name)))
}

// sparesExist is a condition in SQL.
func (e *engine) sparesExist() string {
	return "EXISTS (SELECT FROM pg_database WHERE datname IN (" + literal(e.spare("new")) + ", " + literal(e.spare("old")) + "))"
}

// claimSpares keeps other daemons from using or removing the spare databases until the connection ends.
func (e *engine) claimSpares(ctx context.Context, c *conn) (bool, error) {
	claimed, err := c.value(ctx, "SELECT pg_try_advisory_lock(hashtextextended("+literal(e.spare("new"))+", 0))")
	return claimed == "t", err
}

// removeSpares drops what a swap has left, unless that swap is still going on.
func (e *engine) removeSpares(ctx context.Context, c *conn) {
	if exist, _ := c.value(ctx, "SELECT "+e.sparesExist()); exist != "t" {
		return
	} else if claimed, _ := e.claimSpares(ctx, c); !claimed {
		return
	}
	for _, name := range []string{e.spare("new"), e.spare("old")} {
		if err := c.exec(ctx, "DROP DATABASE IF EXISTS "+name); err != nil {
			slog.Warn("could not drop a spare database", "database", name, "error", err)
		}
	}
}

func (c *conn) hasDatabase(ctx context.Context, name string) (bool, error) {
	found, err := c.value(ctx, "SELECT EXISTS (SELECT FROM pg_database WHERE datname = "+literal(name)+")")
	return found == "t", err
}

func databaseOf(image *dbimage.Image) *node {
	for i, item := range image.Items {
		if item.Of.Type != dbimage.TypeDatabase {
			continue
		} else if d := decode[details](item.Engine); d.Kind == kindDatabase {
			return &node{Item: &image.Items[i], details: d}
		}
	}
	return nil
}

// swap is the transaction that renames.
type swap struct {
	*engine
	conn   *conn
	target *dbimage.Image
	// built is the restore that has filled the new database, if there is to be one.
	built *restore
}

func (e *engine) prepareSwap(ctx context.Context, now, target *dbimage.Image) (databases.Restore, error) {
	c, err := e.connectBeside(ctx)
	if err != nil {
		return nil, fmt.Errorf("creating or dropping it takes a connection to the database %s: %w", maintenanceDatabase, err)
	}
	s := &swap{engine: e, conn: c, target: target}
	if err := s.prepare(ctx, now); err != nil {
		err = c.lost(refusal(e.url.Name, err))
		s.Abort()
		return nil, err
	}
	return s, nil
}

func (s *swap) prepare(ctx context.Context, now *dbimage.Image) error {
	if claimed, err := s.claimSpares(ctx, s.conn); err != nil || !claimed {
		return cmp.Or(err, changedMeanwhile(s.url.Name))
	}
	s.removeSpares(ctx, s.conn)
	name, steps := identifier(s.url.Name), []string{"BEGIN", "SET synchronous_commit = on"}
	if databaseOf(now) != nil {
		if err := s.awaitNobody(ctx, s.url.Name); err != nil {
			return err
		}
		if settings := now.ByKey()[keyOf(kindDatabaseSettings, shownName("", s.url.Name))]; settings != nil {
			steps = append(steps, decode[details](settings.Engine).Drop) // A template could not be dropped.
		}
		steps = append(steps, "ALTER DATABASE "+name+" RENAME TO "+s.spare("old"))
	}
	if database := databaseOf(s.target); database != nil {
		if err := s.build(ctx, database); err != nil {
			return err
		}
		steps = append(steps, "ALTER DATABASE "+s.spare("new")+" RENAME TO "+name)
		for _, item := range s.target.Items {
			if item.Of.Type == dbimage.TypeDatabase && item.Key != database.Key {
				steps = append(steps, item.Definition.SQL)
			}
		}
	}
	// Once it is renamed, nobody can connect to the old database, so this is the last moment at which it can be read.
	if current, err := s.confirm(ctx, now); err != nil {
		return err
	} else if cmp.Or(current.Uncovered[uncoveredLargeObjects], noRows) != noRows {
		return &dbimage.RefusedError{Name: s.url.Name, Reason: "has large objects, which are not in history and would be lost with it; unlink them first"}
	} else if err := cmp.Or(s.awaitNobody(ctx, s.url.Name), s.awaitNobody(ctx, s.spare("new"))); err != nil {
		return err
	}
	return s.conn.exec(ctx, strings.Join(steps, ";\n"))
}

// awaitNobody gives sessions that are ending a moment. The server would wait five seconds for those that are not.
func (s *swap) awaitNobody(ctx context.Context, database string) error {
	for deadline := time.Now().Add(s.lockWait / 3); ; time.Sleep(5 * time.Millisecond) {
		others, err := s.conn.value(ctx, "SELECT count(*) FROM pg_stat_activity WHERE usesysid IS NOT NULL AND datname = "+literal(database))
		if err != nil || others == "0" {
			return err
		} else if time.Now().After(deadline) {
			return &dbimage.RefusedError{Name: s.url.Name, Reason: "cannot be dropped while others are connected to it; stop them, and try again", InUse: true}
		}
	}
}

// build makes the database under its spare name, with all but what names it.
func (s *swap) build(ctx context.Context, database *node) error {
	if err := s.conn.exec(ctx, "CREATE DATABASE "+s.spare("new")+" "+optionsOf(database.Definition.SQL, s.conn.version)); err != nil {
		return err
	} else if err := s.conn.exec(ctx, "ALTER DATABASE "+s.spare("new")+" OWNER TO "+identifier(database.Owner)); err != nil {
		return err
	}
	c, err := s.connect(ctx, s.spare("new"))
	if err != nil {
		return err
	}
	defer c.close()
	oid, err := c.value(ctx, "SELECT "+thisDatabase)
	public, failure := c.publicEntries(ctx)
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	// A new database has the schema public alone, which needs the database as the target's does.
	empty := definitionsOf(nil, facts{public: public})
	for i, item := range empty {
		if item.Needs == nil {
			empty[i].Needs = []string{database.Key}
		}
	}
	content := slices.DeleteFunc(slices.Clone(s.target.Items), func(item dbimage.Item) bool { return item.Of.Type == dbimage.TypeDatabase })
	s.built = &restore{engine: s.engine, conn: c, target: s.target, was: state{Database: uint32(number(oid))}}
	if err = s.built.begin(ctx, &dbimage.Image{Items: empty}, &dbimage.Image{Items: content}); err == nil {
		err = s.built.run(ctx)
	}
	if err != nil {
		return err
	}
	return c.commit(ctx)
}

// optionsOf returns what follows the name in CREATE DATABASE, without what a pg_dump adds that is newer than the server.
func optionsOf(create string, version int) string {
	words := statementsOf(create)[0][3:]
	if at := slices.Index(words, "LOCALE_PROVIDER"); at >= 0 && version < 15 {
		words = slices.Delete(words, at, at+3)
	}
	if at := slices.Index(words, "LOCALE"); at >= 0 && version < 13 {
		words = slices.Replace(words, at, at+1, "LC_COLLATE", "=", words[at+2], "LC_CTYPE")
	}
	return strings.Join(words, " ")
}

// Abort implements databases.Restore.
func (s *swap) Abort() {
	defer s.conn.close()
	if ctx := context.Background(); s.conn.exec(ctx, "ROLLBACK") == nil {
		s.removeSpares(ctx, s.conn)
	}
}

// Commit implements databases.Restore.
func (s *swap) Commit(ctx context.Context) (*dbimage.Image, error) {
	defer s.conn.close()
	if err := s.conn.commit(ctx); err != nil {
		return nil, err
	}
	s.removeSpares(ctx, s.conn)
	image := &dbimage.Image{Items: s.target.Items, Uncovered: s.target.Uncovered}
	if s.built != nil {
		if c, err := s.connect(ctx, s.url.Name); err == nil {
			s.built.learnWording(ctx, c)
			c.close()
		}
		s.built.state.Catalogs = fingerprint{}
		image.State = encode(s.built.state)
	}
	return image, nil
}
