package postgres

import (
	"cmp"
	"context"
	"strings"
)

const publicSchema = "public"

// facts are what definitions need and pg_dump's archive leaves out.
type facts struct {
	// wholes has, for an index, a trigger or another part, the relation that it is a part of.
	wholes     map[address]uint32
	extensions map[string]extension
	// public has the entries for the schema public, which pg_dump takes for granted.
	public []entry
}

type extension struct{ Name, Schema, Version string }

const relationsCatalog = 1259

const wholesQuery = `SELECT catalog::int8, oid::int8, whole::int8 FROM (
	SELECT 'pg_class'::regclass::oid, indexrelid, indrelid FROM pg_index
	UNION ALL SELECT classid, objid, refobjid FROM pg_depend JOIN pg_sequence ON seqrelid = objid WHERE classid = 1259 AND refclassid = 1259 AND deptype IN ('a', 'i')
	UNION ALL SELECT tableoid, oid, conrelid FROM pg_constraint
	UNION ALL SELECT tableoid, oid, adrelid FROM pg_attrdef
	UNION ALL SELECT tableoid, oid, tgrelid FROM pg_trigger
	UNION ALL SELECT tableoid, oid, ev_class FROM pg_rewrite
	UNION ALL SELECT tableoid, oid, polrelid FROM pg_policy
	UNION ALL SELECT tableoid, oid, stxrelid FROM pg_statistic_ext
) parts (catalog, oid, whole) WHERE whole >= ` + firstUserOID

func (c *conn) facts(ctx context.Context) (facts, error) {
	f := facts{wholes: map[address]uint32{}, extensions: map[string]extension{}}
	parts, err := query[struct{ Catalog, OID, Whole uint32 }](ctx, c, wholesQuery)
	for _, part := range parts {
		f.wholes[address{part.Catalog, part.OID}] = part.Whole
	}
	extensions, failure := query[extension](ctx, c, "SELECT extname AS name, nspname AS schema, extversion AS version FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace")
	for _, x := range extensions {
		f.extensions[x.Name] = x
	}
	if err = cmp.Or(err, failure); err == nil {
		f.public, err = c.publicEntries(ctx)
	}
	return f, err
}

// The privileges are those that differ from a new schema's, in which the owner has all and nobody else has any.
const publicQuery = `SELECT pg_get_userbyid(nspowner) AS owner, obj_description(oid, 'pg_namespace') AS comment, ARRAY(
	SELECT format('REVOKE %s ON SCHEMA public FROM %s;', privilege, nspowner::regrole) FROM unnest('{CREATE,USAGE}'::text[]) privilege
	WHERE nspacl IS NOT NULL AND NOT EXISTS (SELECT FROM aclexplode(nspacl) WHERE grantee = nspowner AND privilege_type = privilege)
) || ARRAY(
	SELECT format(CASE WHEN grantor = nspowner THEN '%1$s' ELSE E'SET SESSION AUTHORIZATION %2$s;\n%1$s\nRESET SESSION AUTHORIZATION;' END,
		format('GRANT %s ON SCHEMA public TO %s%s;', privilege_type, name, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), grantor::regrole)
	FROM aclexplode(nspacl), LATERAL (SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS name) role
	WHERE grantee <> nspowner ORDER BY grantor <> nspowner, name COLLATE "C", privilege_type
) AS privileges FROM pg_namespace WHERE nspname = 'public'`

// publicEntries describes the schema public as pg_dump does any other, since dropping it is the usual way to reset a database.
func (c *conn) publicEntries(ctx context.Context) ([]entry, error) {
	const id = -1
	rows, err := query[struct {
		Owner, Comment string
		Privileges     []string
	}](ctx, c, publicQuery)
	if len(rows) == 0 {
		return nil, err
	}
	public := rows[0]
	entries := []entry{{id: id, kind: kindSchema, tag: publicSchema, owner: public.Owner, create: "CREATE SCHEMA public;\n", drop: "DROP SCHEMA public;\n"}}
	if public.Comment != "" {
		entries = append(entries, entry{id: id - 1, kind: kindComment, tag: "SCHEMA public", dependencies: []int{id}, create: "COMMENT ON SCHEMA public IS " + literal(public.Comment) + ";\n"})
	}
	if len(public.Privileges) > 0 {
		entries = append(entries, entry{id: id - 2, kind: kindACL, tag: "SCHEMA public", dependencies: []int{id}, create: strings.Join(public.Privileges, "\n") + "\n"})
	}
	return entries, nil
}

// isAboutPublic reports whether publicEntries takes the place of an entry of pg_dump's.
func (e entry) isAboutPublic() bool {
	return e.kind == kindSchema && e.tag == publicSchema || e.kind.is(kindComment, kindACL) && e.tag == "SCHEMA public"
}
