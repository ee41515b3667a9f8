package snapshot

import (
	"errors"
	"maps"
	"path"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dbimage"
)

// UseDatabases lets the workspace's rollbacks and approvals change databases too. Without it, they refuse an operation that changed one.
func (w *Workspace) UseDatabases(servers dbimage.Servers) { w.servers = servers }

var errNoServers = errors.New("it changed a database, which only the daemon can reach")

// databaseDrafts lays changes over the databases as they are now.
type databaseDrafts struct {
	servers   dbimage.Servers
	force     bool
	byURL     map[string]*dbimage.Draft
	conflicts []Conflict
}

// add takes pairs of the operation with this ID.
func (d *databaseDrafts) add(id, url string, pairs []dbimage.Pair) error {
	if len(pairs) == 0 {
		return nil
	} else if d.servers == nil {
		return errNoServers
	}
	if d.byURL[url] == nil {
		now, err := d.servers.Current(url)
		if err != nil {
			return err
		} else if d.byURL == nil {
			d.byURL = map[string]*dbimage.Draft{}
		}
		d.byURL[url] = dbimage.NewDraft(now)
		d.byURL[url].Force = d.force
	}
	for _, conflict := range d.byURL[url].Add(pairs) {
		d.conflicts = append(d.conflicts, Conflict{Path: conflict.Name, Reason: conflict.Reason, Operation: id, Database: url})
	}
	return nil
}

// finish returns what remains to be done.
func (d *databaseDrafts) finish(id string) (changes []dbimage.Change) {
	settled := len(d.conflicts) == 0 // What a conflict leaves out would only be missed again.
	for _, url := range slices.Sorted(maps.Keys(d.byURL)) {
		change, conflicts := d.byURL[url].Finish(url)
		for i := 0; i < len(conflicts) && settled; i++ {
			d.conflicts = append(d.conflicts, Conflict{Path: conflicts[i].Name, Reason: conflicts[i].Reason, Operation: id, Database: url})
		}
		if len(change.Pairs) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

// rebaseDatabases returns what it takes to make changes, or with back to take them back, in the databases as they are now.
func rebaseDatabases(servers dbimage.Servers, changes []dbimage.Change, back bool) ([]dbimage.Change, error) {
	drafts := databaseDrafts{servers: servers}
	for i, change := range changes {
		pairs := change.Pairs
		if back {
			change = changes[len(changes)-1-i]
			pairs = change.Inverse()
		}
		if err := drafts.add("", change.URL, pairs); err != nil {
			return nil, err
		}
	}
	remaining := drafts.finish("")
	return remaining, conflictError(drafts.conflicts)
}

// addDatabases takes back an operation's changes to databases. To Only and Except, a table is like a file of its name at the top of the workspace.
func (u *undoing) addDatabases(id string, set ChangeSet) error {
	for _, change := range slices.Backward(set.databases) {
		pairs := slices.DeleteFunc(change.Inverse(), func(pair dbimage.Pair) bool {
			name := path.Join(u.path, pair.Either().Of.Name)
			for _, top := range slices.Concat(u.Only, u.Except) {
				if safefs.Within(name, top) && !slices.Contains(u.result.Matched, top) {
					u.result.Matched = append(u.result.Matched, top)
				}
			}
			left := u.Elsewhere || len(u.Only) > 0 && !safefs.WithinAny(name, u.Only) || safefs.WithinAny(name, u.Except)
			u.result.Narrowed = u.result.Narrowed || left
			return left
		})
		if err := u.databases.add(id, change.URL, pairs); err != nil {
			return err
		}
	}
	return nil
}

func (u *undoing) finishDatabases(ids []string) {
	if len(u.databases.byURL) == 0 {
		return
	}
	r := &u.result
	r.Changes.databases = u.databases.finish(ids[len(ids)-1])
	for _, draft := range u.databases.byURL {
		r.Forced = append(r.Forced, slices.Compact(slices.Sorted(slices.Values(draft.Forced)))...)
		r.Advanced = append(r.Advanced, slices.Compact(slices.Sorted(slices.Values(draft.Advanced)))...)
	}
	u.conflicts = append(u.conflicts, u.databases.conflicts...)
}
