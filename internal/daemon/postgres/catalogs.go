package postgres

import (
	"context"
	"fmt"
	"strings"
)

// fingerprint changes whenever pg_dump may print something new.
type fingerprint struct {
	// Own is of the database's catalogs, and Shared of what the server's catalogs say about it.
	Own    string `cbor:"1,keyasint,omitempty"`
	Shared string `cbor:"2,keyasint,omitempty"`
}

const (
	thisDatabase = "(SELECT oid FROM pg_database WHERE datname = current_database())"
	notTemporary = " NOT IN (SELECT oid FROM temporary)"
	// firstUserOID is where the OIDs that initdb has not assigned begin.
	firstUserOID = "16384"
)

// sum is a query for the hash of an expression over some rows, in any order.
func sum(expression, from string) string {
	return fmt.Sprintf(`(SELECT coalesce(sum(hashtextextended((%s)::text COLLATE "C", 0)), 0) FROM %s)`, expression, from)
}

// versions is a query that tells whether rows were written, since each new version of a row has a new xmin.
func versions(from string) string { return sum("xmin", from) }

func ownCatalogs(version int) string {
	catalogs := strings.Fields(`pg_am pg_cast pg_conversion pg_default_acl pg_enum pg_event_trigger pg_extension pg_foreign_data_wrapper
		pg_foreign_server pg_foreign_table pg_language pg_opclass pg_opfamily pg_amop pg_amproc pg_operator pg_collation pg_aggregate pg_proc
		pg_description pg_seclabel pg_policy pg_publication pg_publication_rel pg_range pg_statistic_ext pg_transform pg_ts_config
		pg_ts_config_map pg_ts_dict pg_ts_parser pg_ts_template`)
	if version >= 15 {
		catalogs = append(catalogs, "pg_publication_namespace")
	}
	catalogs = append(catalogs,
		"pg_namespace WHERE nspname !~ '^pg_(toast_)?temp_'", "pg_type WHERE typnamespace NOT IN (SELECT relnamespace FROM temporary)",
		"pg_attribute WHERE attrelid"+notTemporary, "pg_attrdef WHERE adrelid"+notTemporary, "pg_constraint WHERE conrelid"+notTemporary,
		"pg_index WHERE indrelid"+notTemporary, "pg_inherits WHERE inhrelid"+notTemporary, "pg_partitioned_table WHERE partrelid"+notTemporary,
		"pg_rewrite WHERE ev_class"+notTemporary, "pg_trigger WHERE tgrelid"+notTemporary,
		// The other dependencies change only together with another catalog.
		"pg_depend WHERE deptype IN ('e', 'x') OR classid = 1259 AND objid"+notTemporary)
	// These two are hashed by content, since TRUNCATE and a sequence's restart write new versions of their rows.
	parts := []string{
		sum(`oid, relname, relnamespace, relowner, relam, reltablespace, relpersistence, relkind, reloftype, relrowsecurity, relforcerowsecurity,
			relreplident, relpartbound, relacl, reloptions`, "pg_class WHERE relpersistence <> 't'"),
		sum("s", "pg_sequence s WHERE seqrelid"+notTemporary),
		sum("umid, umoptions", "pg_user_mappings"),
	}
	for _, catalog := range catalogs {
		parts = append(parts, versions(catalog))
	}
	return digestOf(parts...)
}

func digestOf(parts ...string) string {
	return "encode(sha256(ARRAY[" + strings.Join(parts, ", ") + "]::text::bytea), 'base64')"
}

func (c *conn) fingerprint(ctx context.Context) (fingerprint, error) {
	shared := digestOf(versions("pg_database WHERE datname = current_database()"), versions("pg_db_role_setting WHERE setdatabase = "+thisDatabase),
		versions("pg_shdescription WHERE objoid = "+thisDatabase), versions("pg_shseclabel WHERE objoid = "+thisDatabase),
		sum("oid, rolname", "pg_roles"), sum("oid, spcname", "pg_tablespace"))
	row, err := c.row(ctx, "WITH temporary AS (SELECT oid, relnamespace FROM pg_class WHERE relpersistence = 't') SELECT "+ownCatalogs(c.version)+", "+shared)
	if err != nil {
		return fingerprint{}, err
	}
	return fingerprint{row[0], row[1]}, nil
}

// These are the words for what is not saved.
const (
	uncoveredRoles         = "roles"
	uncoveredDatabases     = "other databases on the server"
	uncoveredLargeObjects  = "large objects"
	uncoveredSubscriptions = "subscriptions"
	// noRows is what sum gives for no rows.
	noRows = "0"
)

// uncovered returns the fingerprints of what is not saved. If the connection is to another database, the named one has nothing of its own.
func (c *conn) uncovered(ctx context.Context, database string) (map[string]string, error) {
	inside := "current_database() = " + literal(database)
	row, err := c.row(ctx, "SELECT "+strings.Join([]string{
		digestOf(sum("r", "pg_roles r"), versions("pg_auth_members")),
		// Only the statistics tell from here that another database was written to. They count its catalogs' rows too.
		sum("datname, pg_stat_get_db_tuples_inserted(oid), pg_stat_get_db_tuples_updated(oid), pg_stat_get_db_tuples_deleted(oid)", "pg_database WHERE datname NOT IN ("+literal(database)+") AND datname !~ "+literal(sparePattern)),
		versions("pg_largeobject_metadata WHERE " + inside),
		sum("subname, subenabled", "pg_subscription WHERE "+inside+" AND subdbid = "+thisDatabase),
		"has_table_privilege('pg_largeobject', 'SELECT')",
	}, ", "))
	if err != nil {
		return nil, err
	}
	found := map[string]string{uncoveredRoles: row[0], uncoveredDatabases: row[1], uncoveredLargeObjects: row[2], uncoveredSubscriptions: row[3]}
	if row[2] != noRows && row[4] == "t" { // Only a superuser sees that an object's content was written.
		content, err := c.value(ctx, "SELECT "+versions("pg_largeobject"))
		found[uncoveredLargeObjects] += " " + content
		return found, err
	}
	return found, nil
}
