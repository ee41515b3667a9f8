package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
)

// Prepare implements databases.Engine.
func (e *engine) Prepare(ctx context.Context, now, target *dbimage.Image) (databases.Restore, error) {
	if was, will := databaseOf(now), databaseOf(target); !differInOwnerAlone(was, will) {
		return e.prepareSwap(ctx, now, target)
	}
	was := e.known.state
	if now != e.known.image || was.Catalogs == (fingerprint{}) { // An image's own state may be behind, or may not vouch for the catalogs.
		current, err := e.confirm(ctx, now)
		if err != nil {
			return nil, err
		}
		was = e.stateOf(current)
	}
	c, err := e.connect(ctx, e.url.Name)
	if errors.Is(err, errNoDatabase) {
		return nil, changedMeanwhile(e.url.Name)
	} else if err != nil {
		return nil, err
	}
	r := &restore{engine: e, conn: c, target: target, was: was}
	if err = r.begin(ctx, now, target); err == nil {
		err = r.lockAndVerify(ctx)
	}
	if err == nil {
		err = r.run(ctx)
	}
	if err != nil {
		err = c.lost(refusal(e.url.Name, err))
		r.Abort()
		return nil, err
	}
	return r, nil
}

// restore is the transaction that carries out a plan.
type restore struct {
	*engine
	conn   *conn
	plan   plan
	target *dbimage.Image
	// was is the state before the transaction, and state the one after it.
	was, state state
	// verified is the server's clock before the catalogs were found unchanged, and id is the transaction's.
	verified clock
	id       uint64
	// complete means that every item of target is known to be in the database as it is in target.
	complete bool
}

// A superuser also keeps event triggers, and the triggers of extensions' tables, from firing.
const beginRestoring = `BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE;
SET check_function_bodies = off; SET default_tablespace = ''; SET default_table_access_method = heap; SET maintenance_work_mem = '256MB';
SET synchronous_commit = on; SELECT set_config('session_replication_role', 'replica', true) WHERE current_setting('is_superuser')::bool;
SELECT current_user`

func (r *restore) begin(ctx context.Context, now, target *dbimage.Image) error {
	role, err := r.conn.value(ctx, beginRestoring)
	r.plan = planOf(now, target, role)
	return err
}

// run carries out the plan, and leaves nothing that could fail at COMMIT.
func (r *restore) run(ctx context.Context) error {
	for _, n := range r.plan.removed() {
		if sql := r.plan.removal(n); sql == "" {
			continue
		} else if err := r.conn.exec(ctx, sql); err != nil {
			return refusal(n.Of.Name, err)
		}
	}
	// Loading rows runs the user's functions, in checks, indexes and views. They may count on the usual search path, and pg_dump's names do not.
	usualPath := false
	for _, n := range r.plan.made() {
		if !usualPath && n.Phase >= phaseRows {
			if err := r.conn.exec(ctx, "SET search_path TO DEFAULT"); err != nil {
				return err
			}
			usualPath = true
		}
		if err := r.make(ctx, n); err != nil {
			return refusal(n.Of.Name, err)
		}
	}
	id, err := r.conn.value(ctx, "SET CONSTRAINTS ALL IMMEDIATE; SET search_path = ''; SELECT txid_current()")
	if err != nil {
		return err
	}
	r.id = uint64(number(id))
	return r.describe(ctx)
}

func (r *restore) make(ctx context.Context, n *node) error {
	switch {
	case n.Sequence != nil:
		return r.conn.exec(ctx, setPosition(n.Relation, n.Sequence))
	case n.Rows != nil && n.isOfExtension(): // Its constraints are not in the image, so they stay, and they may rule out TRUNCATE.
		if err := r.conn.exec(ctx, "DELETE FROM ONLY "+n.Relation); err != nil {
			return err
		}
		return r.conn.copyIn(ctx, n.Relation, n.Rows, r.blobs, false)
	case n.Rows != nil:
		return r.conn.copyIn(ctx, n.Relation, n.Rows, r.blobs, true)
	case !r.plan.replaced[n.Key]:
		return r.conn.exec(ctx, n.SetOwner)
	}
	return r.conn.exec(ctx, n.Definition.SQL)
}

// describe works out the state that the database will have, so that the next capture need not read again what was just written.
func (r *restore) describe(ctx context.Context) error {
	catalogs, err := r.conn.fingerprint(ctx)
	relations, failure := r.conn.relations(ctx)
	now, another := r.conn.clock(ctx)
	if err := cmp.Or(err, failure, another); err != nil {
		return err
	}
	r.state = state{Clock: clock{Epoch: now.Epoch}, Database: r.was.Database, Catalogs: catalogs, Size: r.was.Size, Marks: map[uint32]mark{}, Aliases: aliases{}}
	maps.Copy(r.state.Aliases, r.was.Aliases)
	maps.DeleteFunc(r.state.Aliases, func(key string, _ alias) bool { return r.plan.replaced[key] })
	r.complete = now == r.verified // Otherwise the fingerprint may have someone else's change in it.
	for _, t := range relations {
		n, m := r.plan.target.byKey[t.key()], mark{Key: t.key(), Layout: t.layout(catalogs), Horizon: min(now.oldest(), r.id), Loader: r.id}
		switch {
		case n == nil, n.Rows != nil && !n.Same(&dbimage.Item{Rows: &dbimage.Rows{Columns: t.columns(), Count: n.Rows.Count, Digest: n.Rows.Digest}}):
			r.complete = false // Rows were forced into a table of other columns.
		case t.Kind == relationSequence:
		case !r.plan.replaced[n.Key]:
			if old, found := r.was.Marks[t.OID]; found {
				r.state.Marks[t.OID] = old
			}
		case t.Kind == relationView:
			rows, err := r.conn.copyOut(ctx, t, io.Discard)
			if err != nil {
				return err
			}
			r.state.Aliases.learn(n.Key, refreshOf(t, rows).SQL, n.Definition.SQL)
		default:
			m.Count = n.Rows.Count
			r.state.Marks[t.OID] = m
		}
	}
	return nil
}

// Abort implements databases.Restore. It waits for the rollback, so that the locks are free when it returns.
func (r *restore) Abort() {
	ctx, cancel := context.WithTimeout(context.Background(), answerWait)
	defer cancel()
	_ = r.conn.exec(ctx, "ROLLBACK") // Closing rolls back too.
	r.conn.close()
}

// Commit implements databases.Restore.
func (r *restore) Commit(ctx context.Context) (*dbimage.Image, error) {
	defer r.conn.close()
	if err := r.conn.commit(ctx); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.plan.made(), (*node).mayBeReworded) {
		r.learnWording(ctx, r.conn)
	}
	if !r.complete {
		r.state.Catalogs = fingerprint{}
	} else if now, err := r.conn.clock(ctx); err == nil && r.was.Clock == quietAt(now.Epoch, r.id) && now == quietAt(now.Epoch, r.id+1) {
		r.state.Clock = now // This transaction is the only one since the last image.
	}
	return &dbimage.Image{Items: r.target.Items, Uncovered: r.target.Uncovered, State: encode(r.state)}, nil
}

// quietAt is the clock of a server on which every transaction before next has ended.
func quietAt(epoch string, next uint64) clock { return clock{epoch, fmt.Sprintf("%d:%[1]d:", next)} }

func (c *conn) commit(ctx context.Context) error {
	results, err := c.pg.Exec(ctx, "COMMIT").ReadAll()
	if err == nil && results[0].CommandTag.String() != "COMMIT" {
		return errors.New("the server rolled the transaction back")
	}
	return c.lost(err)
}
