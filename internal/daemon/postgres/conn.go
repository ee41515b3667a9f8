package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// answerWait bounds what a healthy server does at once.
	answerWait = 5 * time.Second
	// oldestVersion is the first major version whose catalogs have all that is read here.
	oldestVersion = 12
)

// settings make the text of values and definitions the same whatever the server, the database or the role has set.
const settings = `SET search_path = ''; SET standard_conforming_strings = on; SET quote_all_identifiers = off;
SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET TimeZone = UTC; SET extra_float_digits = 3; SET bytea_output = hex;
SET lc_monetary = 'C'; SET xmloption = content; SET array_nulls = on; SET row_security = off; SET synchronize_seqscans = off; SET jit = off;
SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET default_transaction_read_only = off; SET client_min_messages = error;`

type conn struct {
	pg          *pgconn.PgConn
	credentials credentials
	// version is the server's major version, and encoding that of the text on this connection.
	version  int
	encoding string
	// opened is the server's clock when the connection was made.
	opened clock
}

func (e *engine) connect(ctx context.Context, database string) (*conn, error) {
	found, err := findCredentials(e.url, e.login)
	if err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(found.connectionString())
	if err != nil {
		return nil, err
	}
	config.Database, config.Password = database, found.parameters["password"]
	config.RuntimeParams = map[string]string{"application_name": "clawrun"}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	c := &conn{credentials: found, encoding: "UTF8"}
	if c.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, connectError(err, found)
	} else if err = c.configure(ctx, e.lockWait); err != nil {
		c.close()
		return nil, c.lost(err)
	}
	return c, nil
}

func (c *conn) configure(ctx context.Context, lockWait time.Duration) error {
	if _, err := fmt.Sscanf(c.pg.ParameterStatus("server_version"), "%d", &c.version); err != nil || c.version < oldestVersion {
		return fmt.Errorf("the server is PostgreSQL %s, and history needs %d or later", c.pg.ParameterStatus("server_version"), oldestVersion)
	}
	if c.pg.ParameterStatus("server_encoding") == "SQL_ASCII" { // Its bytes are in no known encoding, so they cannot be converted.
		c.encoding = "SQL_ASCII"
	}
	text := fmt.Sprintf("%s SET client_encoding = %s; SET lock_timeout = %d;", settings, c.encoding, lockWait.Milliseconds())
	if c.version >= 15 {
		text += "SET stats_fetch_consistency = none;"
	}
	if c.version >= 17 {
		text += "SET transaction_timeout = 0;"
	}
	// A recovery leaves the start time as it is, but resets the statistics. It also ends every connection, so one look is enough.
	row, err := c.row(ctx, text+"SELECT concat(pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time()), txid_current_snapshot()")
	if err == nil {
		c.opened = clock{row[0], row[1]}
	}
	return err
}

func (c *conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), answerWait)
	defer cancel()
	_ = c.pg.Close(ctx) // The socket is closed either way, and the server then rolls back.
}

func (c *conn) clock(ctx context.Context) (clock, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	snapshot, err := c.value(ctx, "SELECT txid_current_snapshot()")
	return clock{c.opened.Epoch, snapshot}, err
}

func (c *conn) exec(ctx context.Context, sql string) error { return c.pg.Exec(ctx, sql).Close() }

// each runs statements in one round trip, and returns the first row of each. After an error, it has those before the one that failed.
func (c *conn) each(ctx context.Context, statements []string) (rows [][]string, _ error) {
	if len(statements) == 0 {
		return nil, nil
	}
	results, err := c.pg.Exec(ctx, strings.Join(statements, ";\n")).ReadAll()
	for _, result := range results {
		if result.Err != nil {
			break
		}
		var row []string
		if len(result.Rows) > 0 {
			for _, value := range result.Rows[0] {
				row = append(row, string(value))
			}
		}
		rows = append(rows, row)
	}
	return rows, err
}

// row returns the row of the last statement, which must have one. NULL reads as "".
func (c *conn) row(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.each(ctx, []string{sql})
	if err != nil {
		return nil, err
	} else if len(rows) == 0 || len(rows[len(rows)-1]) == 0 {
		return nil, fmt.Errorf("the server has no answer to %.40q", sql)
	}
	return rows[len(rows)-1], nil
}

func (c *conn) value(ctx context.Context, sql string) (string, error) {
	row, err := c.row(ctx, sql)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

// query returns rows as structs, whose fields have the columns' names.
func query[Row any](ctx context.Context, c *conn, sql string) (rows []Row, _ error) {
	text, err := c.value(ctx, "SELECT coalesce(json_agg(found), '[]') FROM ("+sql+") found")
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(text), &rows)
	return rows, err
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// literal relies on standard_conforming_strings.
func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// number reads an integer that the server has written.
func number(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64) // NULL reads as zero.
	return value
}
