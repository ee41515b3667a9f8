package postgres

import (
	"context"
	"io"

	"clawrun/internal/format/dbimage"
)

// confirm reads the database again, and refuses if it has other items than the image.
func (e *engine) confirm(ctx context.Context, image *dbimage.Image) (*dbimage.Image, error) {
	current, err := e.Capture(ctx, image, 0)
	if err == nil && len(dbimage.Diff("", image, current).Pairs) > 0 {
		return nil, changedMeanwhile(e.url.Name)
	}
	return current, err
}

// lockAndVerify locks what the plan changes, and then makes sure that nothing would be lost which the last image does not have.
func (r *restore) lockAndVerify(ctx context.Context) (err error) {
	for _, table := range r.plan.locks() {
		if err := r.conn.exec(ctx, "LOCK TABLE ONLY "+table.Table); hasCode(err, codeNoTable, codeNoSchema) {
			return changedMeanwhile(table.Of.Name)
		} else if err != nil {
			return refusal(table.Of.Name, err)
		}
	}
	if r.verified, err = r.conn.clock(ctx); err != nil {
		return err
	}
	catalogs, err := r.conn.fingerprint(ctx)
	if err != nil {
		return err
	} else if r.verified.Epoch != r.was.Clock.Epoch || catalogs != r.was.Catalogs {
		return changedMeanwhile(r.url.Name)
	}
	relations, err := r.conn.relations(ctx)
	if err != nil {
		return err
	}
	var tables, sequences []relation
	for _, t := range relations {
		if r.plan.replaced[t.key()] && t.Kind == relationTable {
			tables = append(tables, t)
		} else if r.plan.replaced[t.key()] && t.Kind == relationSequence {
			sequences = append(sequences, t)
		}
	}
	if err := r.verifyRows(ctx, tables, catalogs); err != nil {
		return err
	}
	return r.verifyPositions(ctx, sequences)
}

func (r *restore) verifyRows(ctx context.Context, tables []relation, catalogs fingerprint) error {
	untouched, err := r.conn.untouched(ctx, tables, r.was.Marks, r.verified)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if untouched[t.OID] && r.was.Marks[t.OID].Layout == t.layout(catalogs) {
			continue
		} else if rows, err := r.conn.copyOut(ctx, t, io.Discard); err != nil {
			return err
		} else if !r.plan.now.item(t.key()).Same(&dbimage.Item{Rows: rows}) {
			return changedMeanwhile(t.shown())
		}
	}
	return nil
}

func (r *restore) verifyPositions(ctx context.Context, sequences []relation) error {
	for _, s := range sequences {
		if err := r.conn.exec(ctx, holdSequence(s)); err != nil {
			return refusal(s.shown(), err)
		}
	}
	positions, err := r.conn.positions(ctx, sequences)
	if err != nil {
		return err
	}
	for _, s := range sequences {
		if !r.plan.now.item(s.key()).Same(&dbimage.Item{Sequence: positions[s.OID]}) {
			return changedMeanwhile(s.shown())
		}
	}
	return nil
}
