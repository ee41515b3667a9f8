package sqliteunit

import (
	"slices"

	"clawrun/snapshot/internal/tree"
)

// member is one file of a database: as an operation left it, as it found it, and as it is now.
type member struct {
	name             string
	left, found, now *tree.Entry
	// unknown marks a database that the operation did not change, and that history does not have.
	unknown bool
}

func (m member) changedSince() bool { return m.unknown || !sameData(m.now, m.left) }

func (m member) isExactlyAsLeft() bool {
	return m.now.Equivalent(m.left) && (m.now == nil || m.now.Mtime == m.left.Mtime)
}

type database struct {
	*tree.Inverse
	// members is in the order of Files, and data is those but the shared memory.
	members, data []member
}

// Reconcile lets the changes to a database into the draft only on top of all of that database as the operation
// left it. With force, it first puts that version back.
func Reconcile(v *tree.Inverse) (conflicts []tree.Conflict, err error) {
	dropped := map[string]bool{}
	at, done := v.Draft.Peeker()
	defer done()
	for main := range Candidates(v.Changes) {
		if !slices.ContainsFunc(Files(main)[1:], func(name string) bool {
			_, changed := v.Change(name)
			return changed || v.Companions[name] != nil || at(name).IsFile()
		}) {
			continue // With no log or journal beside it, the file is treated like any other.
		}
		d, err := load(v, main)
		if err != nil {
			return nil, err
		} else if d == nil {
			continue
		}
		restore, drop, conflict := d.reconcile()
		if conflict.Reason != "" {
			conflicts = append(conflicts, conflict)
		}
		for _, m := range drop {
			dropped[m.name] = true
		}
		if err := d.restore(restore); err != nil {
			return nil, err
		}
	}
	if len(dropped) > 0 {
		v.Changes = slices.DeleteFunc(v.Changes, func(c tree.Change) bool { return dropped[c.Path] && !c.Before.IsDir() && !c.After.IsDir() })
	}
	return conflicts, nil
}

// load returns nil unless some version of the files is a database.
func load(v *tree.Inverse, main string) (_ *database, err error) {
	d := &database{Inverse: v}
	for _, name := range Files(main) {
		m := member{name: name}
		if m.now, err = v.Draft.Hashed(name); err != nil {
			return nil, err
		}
		// A log that history does not mention did not exist.
		if _, changed := v.Change(name); changed || v.Companions[name] != nil || name == main {
			var known bool
			m.left, m.found, known = v.Sides(name)
			m.unknown = !known && hasData(m.now)
		}
		d.members = append(d.members, m)
	}
	if d.data = d.members[:len(DataFiles(main))]; !slices.ContainsFunc(d.data, func(m member) bool {
		return hasMagic(v.Draft.Open(m.name)) || hasMagic(v.Open(m.name, m.left)) || hasMagic(v.Open(m.name, m.found))
	}) {
		return nil, nil
	}
	return d, nil
}

// reconcile returns the files to put back as the operation left them, and those whose changes are not to be made.
func (d *database) reconcile() (restore, drop []member, conflict tree.Conflict) {
	changed, beside := slices.IndexFunc(d.data, member.changedSince), d.members[1:]
	switch busy := d.inUse(); {
	case !slices.ContainsFunc(d.data, func(m member) bool { return !sameData(m.left, m.found) }):
		// The files that a mere reader left beside the database are not rolled back after any later use.
		if changed >= 0 || busy != "" || slices.ContainsFunc(beside, func(m member) bool { return d.touches(m) && !m.isExactlyAsLeft() }) {
			drop = beside
		}
		return nil, drop, conflict
	case !slices.ContainsFunc(d.data, func(m member) bool { return m.unknown || !sameData(m.now, m.found) }):
		return nil, beside, conflict // The database already has its old content.
	case busy != "":
		return nil, nil, tree.Conflict{Path: busy, Reason: tree.ReasonOpen}
	}
	for _, m := range beside {
		if holdsData := m.name != d.members[0].name+sharedMemory && (hasData(m.now) || hasData(m.left)); !holdsData && (changed >= 0 || d.touches(m)) {
			restore = append(restore, m)
		}
	}
	hasLog := slices.ContainsFunc(d.data[1:], func(m member) bool { return hasData(m.left) || hasData(m.found) || hasData(m.now) })
	if changed < 0 || !hasLog {
		return restore, nil, conflict // The ordinary rules for files handle the rest.
	}
	var forced []string
	for _, m := range d.data {
		if m.unknown || m.changedSince() && !d.isSaved(m.left) {
			return nil, nil, tree.Conflict{Path: m.name, Reason: ReasonUnsaved}
		} else if m.changedSince() {
			restore, forced = append(restore, m), append(forced, m.name)
		}
	}
	if !d.Draft.Force {
		return nil, nil, tree.Conflict{Path: d.data[changed].name, Reason: ReasonChanged}
	}
	d.Draft.Forced = append(d.Draft.Forced, forced...)
	return restore, nil, conflict
}

func (d *database) touches(m member) bool {
	_, changed := d.Change(m.name)
	return changed
}

func (d *database) isSaved(e *tree.Entry) bool { return e == nil || e.Content.SavedIn(d.Draft.Blobs) }

// inUse returns a file of the database that a program has open for writing, or "".
func (d *database) inUse() string {
	cursor := d.Draft.Root.Cursor()
	defer cursor.Close()
	for _, m := range d.members {
		if tree.HasWriter(cursor, m.name) {
			return m.name
		}
	}
	return ""
}

func (d *database) restore(members []member) error {
	var files []tree.Change
	for _, m := range members {
		if !m.isExactlyAsLeft() && d.isSaved(m.left) && !m.left.IsDir() {
			files = append(files, tree.Change{Path: m.name, Before: m.now, After: m.left})
		}
	}
	return d.Draft.Put(files)
}
