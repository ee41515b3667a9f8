package snapshot

import (
	"iter"
	"slices"

	"clawrun/internal/format/contact"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/history"
)

// Consequential is Notable, and also those that did something at a service which no rollback can undo.
func (s *Store) Consequential() iter.Seq[Operation] {
	return s.newestFirst(func(m history.Marks) bool { return m&(notable|history.Reached) != 0 })
}

func (r *record) notUndone() []string {
	if len(r.Contacts)+len(r.Databases) == 0 {
		return nil
	}
	return contact.Reach{Contacts: r.Contacts, Databases: r.databaseSummaries()}.NotUndone()
}

// noteConnected adds a summary without effects for each of these databases that has none, since history covers what the command did there.
func (r *record) noteConnected(urls []string) {
	for _, url := range urls {
		if !slices.ContainsFunc(r.Databases, func(d storedDatabase) bool { return d.URL == url }) {
			r.Databases = append(r.Databases, storedDatabase{Summary: dbimage.Summary{URL: url}})
		}
	}
}

// databaseWatcher is a Watcher whose command can connect to databases in history.
type databaseWatcher interface {
	// Connected returns their URLs.
	Connected() []string
}

// isNews reports whether a segment has reached more than the one before it, and so must be journaled even if it is empty.
func (j *job) isNews(r record) bool {
	return slices.ContainsFunc(r.notUndone(), func(phrase string) bool { return !slices.Contains(j.told, phrase) })
}
