package postgres

import (
	"context"
	"fmt"
	"time"
)

// mark is what it takes to tell, without reading their values, that a relation's rows are still those of an item.
// Every insert and update leaves a row with a new xmin, and without those a delete lowers the count.
type mark struct {
	Key    string   `cbor:"1,keyasint"`
	Layout [16]byte `cbor:"2,keyasint"`
	Count  int64    `cbor:"3,keyasint,omitempty"`
	// Horizon is a transaction ID. Whatever has written since has one as high, or higher.
	Horizon uint64 `cbor:"4,keyasint"`
	// Loader is the transaction that restored the rows, which may be above the horizon.
	Loader uint64 `cbor:"5,keyasint,omitempty"`
	// Writes is what the server's statistics said before the rows were looked at.
	Writes string `cbor:"6,keyasint,omitempty"`
}

// bigTable is the number of rows from which it pays to avoid a scan, or to build indexes after a load.
const bigTable = 100_000

// untouched scans relations, and returns the OIDs of those that are as their marks say.
func (c *conn) untouched(ctx context.Context, relations []relation, marks map[uint32]mark, now clock) (map[uint32]bool, error) {
	const near = 1 << 30 // A row's xmin has 32 bits and wraps around, so it can be compared only with IDs that are near.
	var scans []string
	for _, r := range relations {
		m := marks[r.OID]
		recent := fmt.Sprintf("age(xmin) <= (SELECT age('%d'::xid)) AND age(xmin) > %d", uint32(m.Horizon), -near)
		if m.Loader != 0 {
			recent += fmt.Sprintf(" AND NOT xmin = '%d'::xid", uint32(m.Loader))
		}
		scans = append(scans, fmt.Sprintf("SELECT count(*), count(*) FILTER (WHERE %s) FROM ONLY %s", recent, r.quoted()))
	}
	counts, err := c.each(ctx, scans)
	if err != nil {
		return nil, readError(relations[min(len(counts), len(relations)-1)].shown(), err)
	}
	same := map[uint32]bool{}
	for i, r := range relations {
		m := marks[r.OID]
		same[r.OID] = number(counts[i][0]) == m.Count && number(counts[i][1]) == 0 && now.oldest()-m.Horizon < near
	}
	return same, nil
}

// writeCounts returns what the statistics say has been written to each table. It returns none if they are off, or can be lost on their way.
func (c *conn) writeCounts(ctx context.Context) (map[uint32]string, error) {
	if c.version < 15 {
		return nil, nil
	}
	rows, err := query[struct {
		OID    uint32
		Writes string
	}](ctx, c, `SELECT oid::int8, concat_ws(' ', pg_stat_get_tuples_inserted(oid), pg_stat_get_tuples_updated(oid), pg_stat_get_tuples_deleted(oid),
			pg_stat_get_db_stat_reset_time(`+thisDatabase+`), pg_conf_load_time()) AS writes
		FROM pg_class WHERE relkind = 'r' AND oid >= `+firstUserOID+` AND current_setting('track_counts')::bool
			AND NOT EXISTS (SELECT FROM pg_db_role_setting WHERE setconfig::text ~* 'track_counts')`)
	counts := map[uint32]string{}
	for _, row := range rows {
		counts[row.OID] = row.Writes
	}
	return counts, err
}

// settledWriteCounts is writeCounts if those have every write that this transaction can see, and else nothing.
// A session reports its counts at the latest when it ends, so that holds when no other is connected.
func (c *conn) settledWriteCounts(ctx context.Context) (map[uint32]string, error) {
	for range 4 { // The command's own session may need a moment to end.
		alone, err := c.value(ctx, `SELECT pg_stat_clear_snapshot();
			SELECT count(*) = 0 FROM pg_stat_get_activity(NULL) WHERE datid = `+thisDatabase+` AND pid <> pg_backend_pid() AND usesysid IS NOT NULL`)
		if err != nil {
			return nil, err
		} else if alone == "t" {
			return c.writeCounts(ctx)
		}
		time.Sleep(time.Millisecond)
	}
	return nil, nil
}
