package postgres

import (
	"slices"
	"strings"

	"clawrun/internal/format/dbimage"
)

// kind is pg_dump's word for a type of entry.
type kind string

const (
	kindCheck            kind = "CHECK CONSTRAINT"
	kindComment          kind = "COMMENT"
	kindConstraint       kind = "CONSTRAINT"
	kindDatabase         kind = "DATABASE"
	kindDatabaseSettings kind = "DATABASE PROPERTIES"
	kindDefaultACL       kind = "DEFAULT ACL"
	kindDomain           kind = "DOMAIN"
	kindEventTrigger     kind = "EVENT TRIGGER"
	kindExtension        kind = "EXTENSION"
	kindForeignKey       kind = "FK CONSTRAINT"
	kindIndex            kind = "INDEX"
	kindIndexAttach      kind = "INDEX ATTACH"
	kindLabel            kind = "SECURITY LABEL"
	kindMaterializedView kind = "MATERIALIZED VIEW"
	kindOwnedBy          kind = "SEQUENCE OWNED BY"
	kindACL              kind = "ACL"
	kindRowSecurity      kind = "ROW SECURITY"
	kindSchema           kind = "SCHEMA"
	kindSequence         kind = "SEQUENCE"
	kindTable            kind = "TABLE"
	kindTableAttach      kind = "TABLE ATTACH"
	kindTrigger          kind = "TRIGGER"

	// These are for content, which does not come from pg_dump.
	kindRows     kind = "TABLE DATA"
	kindPosition kind = "SEQUENCE SET"
	kindRefresh  kind = "MATERIALIZED VIEW DATA"
)

// phase orders a restore where dependencies do not.
type phase int

const (
	phaseBeforeRows phase = iota
	phaseRows
	phaseAfterRows
	phasePrivileges
	phaseRefresh
	// phaseLast has what would affect the making of other objects.
	phaseLast
)

func (k kind) is(kinds ...kind) bool { return slices.Contains(kinds, k) }

// word is the kind as people say it.
func (k kind) word() dbimage.Type {
	words := map[kind]dbimage.Type{
		kindACL: "privileges on", kindDefaultACL: "default privileges", kindComment: "comment on", kindLabel: "security label on", kindForeignKey: "foreign key",
		kindDatabaseSettings: "settings of", kindOwnedBy: "column of sequence", kindIndexAttach: "parent of index", kindTableAttach: "parent of table",
	}
	if word, found := words[k]; found {
		return word
	}
	return dbimage.Type(strings.ToLower(string(k)))
}

func keyOf(k kind, name string) string { return string(k.word()) + " " + name }

// isAttachment reports whether entries of the kind only say something more about their first dependency.
func (k kind) isAttachment() bool {
	return k.is(kindComment, kindLabel, kindACL, kindRowSecurity, kindOwnedBy, kindIndexAttach, kindTableAttach, kindDatabaseSettings)
}

// hasOwner reports whether ALTER ... OWNER TO applies to the kind.
func (k kind) hasOwner() bool {
	return k.is(kindDatabase, kindDomain, kindEventTrigger, kindMaterializedView, kindSchema, kindSequence, kindTable,
		"AGGREGATE", "COLLATION", "CONVERSION", "FOREIGN DATA WRAPPER", "FOREIGN TABLE", "FUNCTION", "OPERATOR", "OPERATOR CLASS", "OPERATOR FAMILY",
		"PROCEDURAL LANGUAGE", "PROCEDURE", "PUBLICATION", "SERVER", "STATISTICS", "TEXT SEARCH CONFIGURATION", "TEXT SEARCH DICTIONARY", "TYPE", "VIEW")
}
