package postgres

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/format/dbimage"
)

// schema turns an archive's entries into items.
type schema struct {
	facts
	database  *entry
	byID      map[int]*entry
	relations map[uint32]*entry
	schemas   map[string]*entry
	keys      map[*entry]string
}

func definitionsOf(entries []entry, known facts) []dbimage.Item {
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		return e.isAboutPublic() || e.kind.is("ENCODING", "STDSTRINGS", "SEARCHPATH", "BLOB", "BLOB METADATA") ||
			e.kind.isAttachment() && strings.HasPrefix(e.tag, "LARGE OBJECT") && e.schema == ""
	})
	entries = slices.Insert(entries, slices.IndexFunc(entries, func(e entry) bool { return e.kind == kindDatabase })+1, known.public...)
	s := schema{facts: known, byID: map[int]*entry{}, relations: map[uint32]*entry{}, schemas: map[string]*entry{}, keys: map[*entry]string{}}
	for i := range entries {
		e := &entries[i]
		switch s.byID[e.id] = e; {
		case e.kind == kindDatabase:
			s.database = e
		case e.kind == kindSchema:
			s.schemas[e.tag] = e
		case e.address.Catalog == relationsCatalog:
			s.relations[e.address.OID] = e
		}
	}
	uses := map[string]int{}
	for i := range entries {
		uses[s.key(&entries[i])]++
	}
	for i := range entries {
		// Overloaded operators, for one, have one tag.
		e := &entries[i]
		if s.keys[e] = s.key(e); uses[s.keys[e]] > 1 {
			s.keys[e] += fmt.Sprintf(" %.4x", sha256.Sum256([]byte(cmp.Or(e.drop, e.create))))
		}
	}
	items := make([]dbimage.Item, len(entries))
	for i := range entries {
		items[i] = s.item(&entries[i])
	}
	return (&dbimage.Image{Items: items}).With(nil).Items
}

// parent returns what an entry is attached to or a part of, or nil.
func (s schema) parent(e *entry) *entry {
	switch {
	case e.kind == kindDatabaseSettings:
		return s.database
	case e.kind == kindIndexAttach:
		return s.dependency(e, func(d *entry) bool {
			return d.schema == e.schema && (d.kind == kindIndex && d.tag == e.tag || d.kind == kindConstraint && strings.HasSuffix(d.tag, " "+e.tag))
		})
	case e.kind.isAttachment() && len(e.dependencies) > 0:
		return s.byID[e.dependencies[0]]
	case e.kind.is(kindCheck, kindConstraint) && s.wholes[e.address] == 0:
		return s.dependency(e, func(d *entry) bool { return d.kind == kindDomain && strings.HasPrefix(e.tag, d.tag+" ") })
	}
	return s.relations[s.wholes[e.address]]
}

func (s schema) dependency(e *entry, matches func(*entry) bool) *entry {
	for _, id := range e.dependencies {
		if d := s.byID[id]; d != nil && matches(d) {
			return d
		}
	}
	return nil
}

// whole returns the object that people would say an entry belongs to, which may be the entry itself.
func (s schema) whole(e *entry) *entry {
	if parent := s.parent(e); parent != nil {
		return s.whole(parent)
	}
	return e
}

// name returns an entry's own name. The tag of a table's part begins with the table's name, unless the part is a relation.
func (s schema) name(e *entry) (name string, withinParent bool) {
	switch parent := s.parent(e); {
	case e.kind == kindDefaultACL:
		name = strings.ToLower(strings.TrimPrefix(e.tag, "DEFAULT PRIVILEGES FOR ")) + " of " + e.owner
		if e.schema != "" {
			name += " in " + shownName("", e.schema)
		}
		return name, false
	case e.kind.is(kindComment, kindACL, kindLabel), e.kind.is("FUNCTION", "PROCEDURE", "AGGREGATE", "CAST"):
		if e.schema == "" || e.schema == publicSchema {
			return e.tag, false
		} else if e.kind.isAttachment() {
			return e.tag + " in " + shownName("", e.schema), false
		}
		return shownName("", e.schema) + "." + e.tag, false
	case parent != nil && !e.kind.isAttachment() && !e.kind.is(kindIndex, kindSequence, "STATISTICS"):
		return strings.TrimPrefix(e.tag, parent.tag+" "), true
	}
	return shownName(e.schema, e.tag), false
}

func (s schema) key(e *entry) string {
	name, withinParent := s.name(e)
	if withinParent {
		of, _ := s.name(s.parent(e))
		name += " on " + of
	}
	return keyOf(e.kind, name)
}

func (s schema) item(e *entry) dbimage.Item {
	whole := s.whole(e)
	item := dbimage.Item{Key: s.keys[e], Needs: s.needs(e), Of: dbimage.Object{Type: dbimage.Type(strings.TrimSuffix(string(whole.kind.word()), " on"))}}
	item.Of.Name, _ = s.name(whole)
	if item.Name, _ = s.name(e); e.kind.isAttachment() {
		item.Name = item.Key
	}
	d := details{Kind: e.kind, Phase: e.phase, Drop: dropOf(e), Parent: s.keys[s.parent(e)], Owner: e.owner}
	if whole.kind == kindTable {
		d.Table = qualified(whole.schema, whole.tag)
	}
	switch e.kind {
	case kindACL:
		d.Phase = phasePrivileges
	case kindDefaultACL, kindEventTrigger:
		d.Phase = phaseLast
	}
	if object, found := strings.CutPrefix(d.Drop, "DROP "); found && e.kind.hasOwner() && e.owner != "" {
		d.SetOwner = "ALTER " + strings.TrimSuffix(object, ";") + " OWNER TO " + identifier(e.owner) + ";\n"
	}
	item.Definition, item.Engine = &dbimage.Definition{SQL: s.createOf(e) + d.SetOwner}, encode(d)
	return item
}

func (s schema) createOf(e *entry) string {
	sql := strings.TrimSpace(e.create) + "\n"
	if e.kind == kindExtension {
		sql = strings.TrimSuffix(sql, ";\n") + " VERSION " + literal(s.extensions[e.tag].Version) + ";\n"
	}
	if e.tablespace != "" && e.kind != kindDatabase {
		sql = "SET default_tablespace = " + identifier(e.tablespace) + ";\n" + sql + "SET default_tablespace = '';\n"
	}
	if e.storage != "" && e.storage != "heap" {
		sql = "SET default_table_access_method = " + identifier(e.storage) + ";\n" + sql + "SET default_table_access_method = heap;\n"
	}
	return sql
}

func (s schema) needs(e *entry) (keys []string) {
	needed := []*entry{s.schemas[e.schema]}
	for _, id := range e.dependencies {
		needed = append(needed, s.byID[id])
	}
	switch parent := s.parent(e); {
	case e.kind == kindExtension:
		needed = append(needed, s.schemas[s.extensions[e.tag].Schema])
	case e.kind == kindOwnedBy:
		needed = append(needed, s.whole(e))
	case e.kind == kindSequence && e.drop != "":
		// Unless it is an identity column's, a sequence can outlast its table. Only the link between them needs the table.
		needed = slices.DeleteFunc(needed, func(need *entry) bool { return need == parent })
	default:
		needed = append(needed, parent)
	}
	for _, need := range needed {
		if need != nil && need != e {
			keys = append(keys, s.keys[need])
		}
	}
	if keys == nil && s.database != nil && e != s.database {
		return []string{s.keys[s.database]}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
