package snapshot

import (
	"fmt"
	"slices"

	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/tree"
)

// storedDatabase is a change to a database, as the journal holds it.
type storedDatabase struct {
	dbimage.Summary `cbor:"1,keyasint"`
	Pairs           dbimage.Content `cbor:"2,keyasint,omitzero"`
}

func (r *record) changesDatabases() bool {
	return slices.ContainsFunc(r.Databases, func(d storedDatabase) bool { return d.Pairs.Size > 0 })
}

func (r *record) databaseSummaries() (summaries []dbimage.Summary) {
	for _, stored := range r.Databases {
		summaries = append(summaries, stored.Summary)
	}
	return summaries
}

// withDatabases adds the effects on a database to those on files.
func (s Summary) withDatabases(summaries []dbimage.Summary) Summary {
	if len(summaries) > 0 {
		n := dbimage.Count(summaries)
		s.Added, s.Modified, s.Deleted, s.Metadata = s.Added+n[dbimage.Added], s.Modified+n[dbimage.Modified], s.Deleted+n[dbimage.Deleted], s.Metadata+n[dbimage.Moved]
	}
	return s
}

// Databases returns the set's changes to databases, oldest first. Effects does not list them.
func (c ChangeSet) Databases() []dbimage.Change { return c.databases }

// Rows returns the store from which the rows of those changes are read.
func (c ChangeSet) Rows() dbimage.Blobs { return tree.Streams{Blobs: c.blobs} }

func (c ChangeSet) databaseSummaries() (summaries []dbimage.Summary) {
	for _, change := range c.databases {
		summaries = append(summaries, change.Summary)
	}
	return summaries
}

// saveDatabases makes the changes durable. Their rows are in the store already.
func (s *Store) saveDatabases(changes []dbimage.Change) (stored []storedDatabase, err error) {
	for _, change := range changes {
		stored = append(stored, storedDatabase{Summary: change.Summary})
	}
	if !dbimage.Changed(changes) {
		return stored, nil
	}
	epoch, err := s.blobs.Refresh()
	for i := 0; i < len(changes) && err == nil; i++ {
		if len(changes[i].Pairs) > 0 {
			stored[i].Pairs, err = tree.Streams{Blobs: s.blobs}.SavePairs(changes[i].Pairs)
		}
	}
	if err == nil {
		err = s.blobs.Sync(epoch)
	}
	if err != nil {
		return nil, fmt.Errorf("save the changes to a database: %w", err)
	}
	return stored, nil
}

func (s *Store) loadDatabases(r *record) (changes []dbimage.Change, err error) {
	if r.changesDatabases() {
		_, err = s.blobs.Refresh()
	}
	for i := 0; i < len(r.Databases) && err == nil; i++ {
		change := dbimage.Change{Summary: r.Databases[i].Summary}
		if pairs := r.Databases[i].Pairs; pairs.Size > 0 {
			err = tree.Streams{Blobs: s.blobs}.LoadPairs(pairs, &change.Pairs)
		}
		changes = append(changes, change)
	}
	return changes, err
}

// databaseContents returns all that a record's changes to databases have in the store.
func (s *Store) databaseContents(r *record) (contents []dbimage.Content, err error) {
	for _, stored := range r.Databases {
		contents = append(contents, stored.Pairs)
	}
	changes, err := s.loadDatabases(r)
	for _, change := range changes {
		contents = append(contents, change.Contents()...)
	}
	return contents, err
}

// DatabaseStore is the part of a store that the keeper of databases uses.
type DatabaseStore struct{ store *Store }

// Databases returns that part.
func (s *Store) Databases() DatabaseStore { return DatabaseStore{s} }

// Blobs returns where images keep their rows. It leaves the reserve of free space alone.
func (d DatabaseStore) Blobs() dbimage.Blobs { return tree.Streams{Blobs: d.store.sparing} }

// Begin comes before an image is saved, and sync after it.
func (d DatabaseStore) Begin() (sync func() error, err error) {
	epoch, err := d.store.blobs.Current()
	return func() error { return d.store.blobs.Sync(epoch) }, err
}

// Has reports whether the store still lists all of these.
func (d DatabaseStore) Has(contents []dbimage.Content) bool {
	_, err := d.store.blobs.Refresh()
	return err == nil && !slices.ContainsFunc(contents, func(content dbimage.Content) bool {
		return slices.ContainsFunc(content.Blobs, func(id [32]byte) bool { return !d.store.blobs.Has(id) })
	})
}

// Keep names the content that a collection must leave although no record needs it. Call it before any collection.
func (d DatabaseStore) Keep(contents func() []dbimage.Content) { d.store.images = contents }

// Note journals changes that have been made already, as the new operation op.
func (d DatabaseStore) Note(op Operation, changes []dbimage.Change, reason string) (_ Operation, err error) {
	if err := d.store.checkNewID(op.ID); err != nil {
		return Operation{}, err
	}
	r := newRecord(op)
	r = r.in(StateCommitted, reason)
	r.SplitFrom, r.ExitCode = op.SplitFrom, op.ExitCode
	if r.Databases, err = d.store.saveDatabases(changes); err != nil {
		return Operation{}, err
	}
	return r.operation(), d.store.writeDurably(r)
}

// HoldAgain makes the changes to databases of the discarded operation with this full ID a held operation, under a new ID.
func (d DatabaseStore) HoldAgain(id, as string) error {
	if err := d.store.checkNewID(as); err != nil {
		return err
	}
	discarded, _ := d.store.record(id)
	r := newRecord(discarded.operation())
	r = r.in(StateHeld, "it has the changes to databases that were taken back with "+id)
	r.ID, r.SplitFrom, r.Databases = as, id, discarded.Databases
	return d.store.writeDurably(r)
}

// Unsettled returns the operations whose databases may not yet be as their state says, oldest first.
func (d DatabaseStore) Unsettled() []Operation {
	ops := slices.Collect(d.store.newestFirst(func(m history.Marks) bool { return m.Have(history.Unsettled) && !m.Have(history.Running) }))
	slices.Reverse(ops)
	return ops
}
