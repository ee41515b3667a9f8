package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/format/dbimage"
)

// relation is a table, a materialized view or a sequence: something that has content.
type relation struct {
	OID          uint32
	Schema, Name string
	Kind         relationKind
	// File is the relfilenode, which TRUNCATE and every rewrite change.
	File uint32
	// Extension is set for an extension's configuration table. An extension's other tables are not listed.
	Extension string
	Readable  bool
	// Filtered means that row-level security would hide rows.
	Filtered  bool
	Increment int64
	Columns   []column
}

type relationKind string

const (
	relationTable    relationKind = "r"
	relationView     relationKind = "m"
	relationSequence relationKind = "S"
)

type column struct {
	Name, Type string
	InKey      bool
	// Meaning has what decides the text of a stored value: the column's number, the default of older rows, and an enum's labels.
	Meaning string
	// Indirect means that any change to the catalogs may change the text, as it does for a composite type or a regclass.
	Indirect bool
}

// A table that inherits has its columns in the order of their names, since its own order is not kept when it is made again.
const relationsQuery = `
SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind AS kind, c.relfilenode::int8 AS file, x.extname AS extension,
	has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS readable, row_security_active(c.oid) AS filtered,
	(SELECT seqincrement FROM pg_sequence WHERE seqrelid = c.oid) AS increment,
	(SELECT json_agg(json_build_object('name', attname, 'type', format_type(atttypid, atttypmod),
		'inKey', attnum = ANY ((SELECT conkey FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')::int2[]),
		'meaning', concat_ws(' ', attnum, atttypid, attmissingval, (SELECT array_agg((oid, enumlabel) ORDER BY oid) FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem))),
		'indirect', (SELECT bool_or(typtype NOT IN ('b', 'e') AND oid >= ` + firstUserOID + ` OR typname ~ '^(reg|aclitem)') FROM pg_type WHERE oid = ANY (ARRAY[t.oid, t.typelem])))
		ORDER BY CASE WHEN NOT c.relispartition AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid) THEN attname END, attnum)
		FROM pg_attribute, LATERAL (SELECT oid, typelem FROM pg_type WHERE oid = atttypid OFFSET 0) t
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND c.relkind <> 'S') AS columns
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_extension x ON x.oid = (SELECT refobjid FROM pg_depend WHERE classid = 1259 AND objid = c.oid AND deptype = 'e')
WHERE c.relkind IN ('r', 'm', 'S') AND c.relispopulated AND c.oid >= ` + firstUserOID + ` AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
	AND (x.oid IS NULL OR c.oid = ANY (x.extconfig))
ORDER BY c.relkind = 'S', n.nspname, c.relname`

// relations lists what has content to save. What an extension keeps from the role is the extension's own affair.
func (c *conn) relations(ctx context.Context) ([]relation, error) {
	found, err := query[relation](ctx, c, relationsQuery)
	return slices.DeleteFunc(found, func(r relation) bool { return r.Extension != "" && (!r.Readable || r.Filtered) }), err
}

func (r relation) checkAccess(role string) error {
	if !r.Readable {
		return fmt.Errorf("the role %s may not read %s; grant it SELECT there, or put the owner's role in the database's URL", role, r.shown())
	} else if r.Filtered {
		return fmt.Errorf("row-level security hides rows of %s from the role %s; give the role BYPASSRLS, or put a superuser in the database's URL", r.shown(), role)
	}
	return nil
}

func (r relation) quoted() string { return qualified(r.Schema, r.Name) }
func (r relation) shown() string  { return shownName(r.Schema, r.Name) }

// key is that of the item with the relation's content.
func (r relation) key() string {
	switch r.Kind {
	case relationSequence:
		return "position of " + r.shown()
	case relationView:
		return "content of " + r.shown()
	}
	return "rows of " + r.shown()
}

// definitionKey is that of the item which makes the relation.
func (r relation) definitionKey() string {
	if r.Extension != "" {
		return keyOf(kindExtension, shownName("", r.Extension))
	}
	return keyOf(map[relationKind]kind{relationTable: kindTable, relationView: kindMaterializedView, relationSequence: kindSequence}[r.Kind], r.shown())
}

func (r relation) columns() (columns []dbimage.Column) {
	for _, c := range r.Columns {
		columns = append(columns, dbimage.Column{Name: c.Name, Type: c.Type, InKey: c.InKey})
	}
	return columns
}

// layout changes whenever the same stored rows may read differently.
func (r relation) layout(catalogs fingerprint) [16]byte {
	hash := sha256.New()
	fmt.Fprintln(hash, r.File)
	for _, c := range r.Columns {
		if fmt.Fprintf(hash, "%q %q %q\n", c.Name, c.Type, c.Meaning); c.Indirect {
			fmt.Fprintln(hash, catalogs)
		}
	}
	return [16]byte(hash.Sum(nil))
}

// checkUnmoved fails if a table was emptied, rewritten or renamed between the snapshot and its lock, since such a table reads wrongly.
func (c *conn) checkUnmoved(ctx context.Context, relations []relation) error {
	var known []string
	for _, r := range relations {
		if r.Kind != relationSequence {
			known = append(known, fmt.Sprintf("(%s, %d)", literal(r.quoted()), r.File))
		}
	}
	if known == nil {
		return nil
	}
	moved, err := c.value(ctx, "SELECT bool_or(pg_relation_filenode(to_regclass(name))::int8 IS DISTINCT FROM file) FROM (VALUES "+strings.Join(known, ", ")+") known (name, file)")
	if err == nil && moved != "f" {
		return errMoving
	}
	return err
}

func qualified(schema, name string) string { return identifier(schema) + "." + identifier(name) }

// shownName leaves out the schema public, and quotes only what would make two names look alike.
func shownName(schema, name string) string {
	part := func(text string) string {
		if strings.ContainsAny(text, `."`) {
			return identifier(text)
		}
		return text
	}
	if schema == "" || schema == publicSchema {
		return part(name)
	}
	return part(schema) + "." + part(name)
}
