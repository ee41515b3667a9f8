package snapshot

import (
	"iter"
	"slices"

	"clawrun/internal/format/contact"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/exchange"
	"clawrun/snapshot/internal/history"
)

// Consequential is Notable, and also those that did something at a service which no rollback can undo, and a supervisor's steps.
func (s *Store) Consequential() iter.Seq[Operation] {
	return s.newestFirst(func(m history.Marks) bool { return m&(notable|history.Reached|history.Step) != 0 })
}

func (r *record) notUndone() []string {
	if len(r.Contacts)+len(r.Databases)+len(r.Requests.Requests) == 0 {
		return nil
	}
	return contact.Reach{Contacts: r.Contacts, Databases: r.databaseSummaries(), Requests: r.Requests}.NotUndone()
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

// requestWatcher is a Watcher whose command's requests are seen.
type requestWatcher interface {
	// TakeRequests returns those that it has not returned before.
	TakeRequests() exchange.List
}

// ReportRequests gives each of the stage's operations the requests that take returns when its changes are collected.
func (st *Stage) ReportRequests(take func() exchange.List) { st.job.requests = take }

// isNews reports whether a segment has reached more than the one before it, and so must be journaled even if it is empty.
func (j *job) isNews(r record, last bool) bool {
	if r.Requests.HasWrites() || last && len(r.Requests.Requests) > 0 {
		return true
	}
	return slices.ContainsFunc(r.notUndone(), func(phrase string) bool { return !slices.Contains(j.told, phrase) })
}
