package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
)

// Capture implements databases.Engine.
func (e *engine) Capture(ctx context.Context, last *dbimage.Image, limit int64) (*dbimage.Image, error) {
	was := e.stateOf(last)
	mayStand := was.Clock.Snapshot != "" && (limit == 0 || was.Size <= limit)
	// Whether a sequence has moved can be seen only from inside the database.
	if mayStand && !slices.ContainsFunc(last.Items, func(item dbimage.Item) bool { return item.Sequence != nil }) {
		if now, err := e.keptClock(ctx); err != nil {
			return nil, err
		} else if now == was.Clock {
			return last, nil
		}
	}
	c, err := e.connect(ctx, e.url.Name)
	if errors.Is(err, errNoDatabase) {
		return e.captureAbsence(ctx, last)
	} else if err != nil {
		return nil, err
	}
	defer c.close()
	if mayStand && c.opened == was.Clock && c.noneDrawn(ctx, last) {
		return last, nil
	}
	for tries := 3; ; tries-- {
		r := &reading{engine: e, conn: c, last: cmp.Or(last, &dbimage.Image{}), was: was}
		image, err := r.read(ctx, limit)
		if err == nil {
			return e.keep(last, image, r.state), nil
		} else if tries == 1 || !errors.Is(err, errMoving) && !hasCode(err, codeNoTable, codeNoColumn, codeNoSchema) || c.exec(ctx, "ROLLBACK") != nil {
			return nil, c.lost(err)
		}
	}
}

// keep returns the image with its state, or last if that says the same.
func (e *engine) keep(last, image *dbimage.Image, current state) *dbimage.Image {
	if last != nil && maps.Equal(last.Uncovered, image.Uncovered) && reflect.DeepEqual(last.ByKey(), image.ByKey()) {
		image = last
	} else {
		image.State = encode(current)
	}
	e.known.image, e.known.state = image, current
	return image
}

// captureAbsence returns the image of a database that does not exist.
func (e *engine) captureAbsence(ctx context.Context, last *dbimage.Image) (*dbimage.Image, error) {
	c, err := e.connectBeside(ctx)
	if errors.Is(err, databases.ErrUnreachable) {
		return nil, err
	} else if err != nil {
		return e.keep(last, &dbimage.Image{}, state{}), nil //nolint:nilerr // The role may be let into its own database alone.
	}
	defer c.close()
	e.removeSpares(ctx, c)
	current := state{Clock: c.opened}
	exists, err := c.hasDatabase(ctx, e.url.Name)
	if exists { // It was made just now, so the clock must not vouch for its absence.
		current = state{}
	}
	uncovered, failure := c.uncovered(ctx, e.url.Name)
	if err := errors.Join(err, failure); err != nil {
		return nil, c.lost(err)
	}
	return e.keep(last, &dbimage.Image{Uncovered: uncovered}, current), nil
}

// reading is one attempt to read a database from one snapshot.
type reading struct {
	*engine
	conn *conn
	last *dbimage.Image
	// was is the state of last, and state that of the new image.
	was, state state
}

func (r *reading) read(ctx context.Context, limit int64) (*dbimage.Image, error) {
	// The statistics come before the snapshot, so that they count no write which it does not see.
	writes, err := r.conn.writeCounts(ctx)
	if err != nil {
		return nil, err
	} else if err = r.begin(ctx, limit); err != nil {
		return nil, err
	}
	relations, err := r.conn.relations(ctx)
	if err != nil {
		return nil, err
	}
	for _, relation := range relations {
		if err := relation.checkAccess(r.conn.credentials.parameters["user"]); err != nil {
			return nil, err
		}
	}
	untouched, err := r.findUntouched(ctx, relations, writes)
	if err != nil {
		return nil, err
	}
	image := &dbimage.Image{}
	var dumping errgroup.Group
	if r.state.Catalogs == r.was.Catalogs {
		image.Items = slices.DeleteFunc(slices.Clone(r.last.Items), isContent)
	} else if dump, err := r.prepareDump(ctx, r.conn); err != nil {
		return nil, err
	} else {
		dumping.Go(func() (err error) { image.Items, err = dump.definitions(ctx); return err })
	}
	content, err := r.readContent(ctx, relations, untouched)
	failure := dumping.Wait()
	if err == nil {
		err = r.conn.checkUnmoved(ctx, relations)
	}
	if err = cmp.Or(err, failure); err != nil {
		return nil, err
	} else if err = joinContent(image, content); err != nil {
		return nil, err
	}
	r.state.Aliases = r.was.Aliases.apply(image.Items)
	// This comes last, so that a session in another database has had time to end and to report its writes.
	image.Uncovered, err = r.conn.uncovered(ctx, r.url.Name)
	return image, err
}

// begin takes the snapshot, and forgets whatever was known of another database or of the server before it restarted.
func (r *reading) begin(ctx context.Context, limit int64) error {
	row, err := r.conn.row(ctx, beginReading+"SELECT txid_current_snapshot(), oid, pg_database_size(oid), "+r.sparesExist()+" FROM pg_database WHERE datname = current_database()")
	if err != nil {
		return err
	}
	r.state = state{Clock: clock{r.conn.opened.Epoch, row[0]}, Database: uint32(number(row[1])), Size: number(row[2]), Marks: map[uint32]mark{}}
	if limit != 0 && r.state.Size > limit {
		return &databases.TooLargeError{Size: r.state.Size, Limit: limit}
	} else if r.was.Clock.Epoch != r.state.Clock.Epoch || r.was.Database != r.state.Database {
		r.was = state{Aliases: r.was.Aliases}
	}
	if row[3] == "t" {
		if beside, err := r.connectBeside(ctx); err == nil {
			r.removeSpares(ctx, beside)
			beside.close()
		}
	}
	r.state.Catalogs, err = r.conn.fingerprint(ctx)
	return err
}

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;"

// findUntouched returns the tables and views whose rows are as in the last image, and gives each table and view its new mark.
func (r *reading) findUntouched(ctx context.Context, relations []relation, writes map[uint32]string) (_ map[uint32]bool, err error) {
	var settled map[uint32]string
	if len(writes) > 0 && slices.ContainsFunc(relations, func(t relation) bool { return r.was.Marks[t.OID].Count >= bigTable }) {
		if settled, err = r.conn.settledWriteCounts(ctx); err != nil {
			return nil, err
		}
	}
	var scanned []relation
	untouched := map[uint32]bool{}
	for _, t := range relations {
		if t.Kind == relationSequence {
			continue
		}
		old, m := r.was.Marks[t.OID], mark{Key: t.key(), Layout: t.layout(r.state.Catalogs), Horizon: r.state.Clock.oldest(), Writes: writes[t.OID]}
		switch {
		case old.Layout != m.Layout:
		case old.Count >= bigTable && old.Writes != "" && old.Writes == settled[t.OID]:
			untouched[t.OID], m.Horizon = true, old.Horizon // Only a scan moves the horizon, so the next one still finds what was not counted.
		default:
			scanned = append(scanned, t)
		}
		r.state.Marks[t.OID] = m
	}
	found, err := r.conn.untouched(ctx, scanned, r.was.Marks, r.state.Clock)
	maps.Copy(untouched, found)
	return untouched, err
}

// readContent returns an item for each relation. It saves only the tables that were touched.
func (r *reading) readContent(ctx context.Context, relations []relation, untouched map[uint32]bool) (items []dbimage.Item, _ error) {
	positions, err := r.conn.positions(ctx, slices.DeleteFunc(slices.Clone(relations), func(s relation) bool { return s.Kind != relationSequence }))
	if err != nil {
		return nil, err
	}
	known := r.last.ByKey()
	for _, t := range relations {
		item, old, m := contentOf(t), r.was.Marks[t.OID], r.state.Marks[t.OID]
		if t.Kind == relationSequence {
			item.Sequence = positions[t.OID]
			items = append(items, item)
			continue
		}
		switch before := known[old.Key]; {
		case untouched[t.OID] && before != nil && before.Rows != nil:
			item.Rows = &dbimage.Rows{Columns: t.columns(), Count: before.Rows.Count, Digest: before.Rows.Digest, Data: before.Rows.Data}
			m.Count, m.Loader = old.Count, old.Loader
		case untouched[t.OID] && before != nil && old.Key == m.Key:
			item.Definition, m.Count, m.Loader = before.Definition, old.Count, old.Loader
		default:
			if m.Count, err = r.readRows(ctx, t, &item, known[item.Key]); err != nil {
				return nil, readError(t.shown(), err)
			}
		}
		items, r.state.Marks[t.OID] = append(items, item), m
	}
	return items, nil
}

func (r *reading) readRows(ctx context.Context, t relation, item, before *dbimage.Item) (count int64, _ error) {
	if t.Kind == relationView {
		rows, err := r.conn.copyOut(ctx, t, io.Discard)
		item.Definition = refreshOf(t, rows)
		return rows.Count, err
	}
	data, err := r.blobs.Save(func(to io.Writer) (err error) {
		item.Rows, err = r.conn.copyOut(ctx, t, to)
		return err
	})
	if err != nil {
		return 0, err
	} else if item.Rows.Data = data; item.Same(before) {
		item.Rows.Data = before.Rows.Data // The same rows in another order need not be kept twice.
	}
	return item.Rows.Count, nil
}

// contentOf returns the item for a relation's content, without that content.
func contentOf(r relation) dbimage.Item {
	item := dbimage.Item{Key: r.key(), Name: r.shown(), Of: dbimage.Object{Type: dbimage.TypeTable, Name: r.shown()}, Needs: []string{r.definitionKey()}}
	d := details{Kind: kindRows, Phase: phaseRows, Relation: r.quoted(), Table: r.quoted()}
	switch r.Kind {
	case relationSequence:
		d.Kind, d.Table, item.Of.Type = kindPosition, "", dbimage.TypeSequence
	case relationView:
		d = details{Kind: kindRefresh, Phase: phaseRefresh, Relation: r.quoted(), Parent: r.definitionKey(), Drop: "REFRESH MATERIALIZED VIEW " + r.quoted() + " WITH NO DATA"}
	}
	item.Engine = encode(d)
	return item
}

func isContent(item dbimage.Item) bool {
	return item.Definition == nil || decode[details](item.Engine).Kind == kindRefresh
}

// joinContent adds content to the definitions. It is a part of whatever its definition is a part of, unless that is an extension.
func joinContent(image *dbimage.Image, content []dbimage.Item) error {
	definitions := image.ByKey()
	for i, item := range content {
		definition := definitions[item.Needs[0]]
		if definition == nil {
			return errors.New("pg_dump did not list " + item.Needs[0])
		} else if definition.Of.Type != kindExtension.word() {
			content[i].Of = definition.Of
		}
	}
	image.Items = append(image.Items, content...)
	return nil
}
