// Package grants keeps what the user has allowed, for each workspace.
package grants

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
)

// Store is the grants in one file. It is safe for concurrent use.
type Store struct {
	// Release tells this build of the daemon from any other.
	Release int64

	path string
	mu   sync.Mutex
	all  []api.Grant
}

// Open reads the file, which need not exist.
func Open(path string) (*Store, error) {
	b := &Store{path: path}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &b.all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the grants in %s (%w); correct that file, or remove it and grant them again", path, err)
	}
	return b, nil
}

// All returns every workspace's grants, oldest first.
func (b *Store) All() []api.Grant {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(b.current(), hasEnded)
}

func hasEnded(grant api.Grant) bool {
	return !grant.Expires.IsZero() && time.Now().After(grant.Expires)
}

// current keeps a delegation that has ended until it has had its report.
func (b *Store) current() []api.Grant {
	return slices.DeleteFunc(slices.Clone(b.all), func(grant api.Grant) bool {
		return hasEnded(grant) && grant.Kind != api.GrantDirectory || grant.Release != 0 && grant.Release != b.Release
	})
}

// TakeEnded removes the delegations whose time is up, and returns them.
func (b *Store) TakeEnded() []api.Grant {
	b.mu.Lock()
	defer b.mu.Unlock()
	ended := slices.DeleteFunc(b.current(), func(grant api.Grant) bool { return !hasEnded(grant) })
	if len(ended) == 0 || b.save(slices.DeleteFunc(b.current(), func(grant api.Grant) bool { return slices.Contains(ended, grant) })) != nil {
		return nil
	}
	return ended
}

// First returns the oldest grant that is wanted.
func (b *Store) First(wanted func(api.Grant) bool) (api.Grant, bool) {
	for _, grant := range b.All() {
		if wanted(grant) {
			return grant, true
		}
	}
	return api.Grant{}, false
}

// UseFirst is First, and counts the use. A grant that holds once is then gone.
func (b *Store) UseFirst(wanted func(api.Grant) bool) (api.Grant, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := b.current()
	at := slices.IndexFunc(all, func(grant api.Grant) bool { return !hasEnded(grant) && wanted(grant) })
	if at < 0 {
		return api.Grant{}, false
	} else if grant := all[at]; grant.Kind == api.GrantOnce {
		return grant, b.save(slices.Delete(all, at, at+1)) == nil
	}
	all[at].Uses++
	_ = b.save(all) // only the count is lost
	return all[at], true
}

// Use is UseFirst for one grant.
func (b *Store) Use(wanted api.Grant) bool {
	_, found := b.UseFirst(covers(wanted))
	return found
}

// Of returns one workspace's.
func (b *Store) Of(workspace string) List {
	return slices.DeleteFunc(b.All(), func(grant api.Grant) bool { return grant.Workspace != workspace })
}

// Add keeps grants, each in place of any with the same value.
func (b *Store) Add(more []api.Grant) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := b.current()
	for _, grant := range more {
		all = append(slices.DeleteFunc(all, covers(grant)), grant)
	}
	return b.save(all)
}

// Remove takes back a grant or, if it has no value, all of its kind. It returns those that were there.
func (b *Store) Remove(grant api.Grant) ([]api.Grant, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	removed := slices.DeleteFunc(b.current(), func(other api.Grant) bool { return !covers(grant)(other) })
	return removed, b.save(slices.DeleteFunc(slices.Clone(b.all), covers(grant)))
}

func covers(grant api.Grant) func(api.Grant) bool {
	return func(other api.Grant) bool {
		return other.Workspace == grant.Workspace && other.Kind == grant.Kind && (grant.Value == "" || other.Value == grant.Value)
	}
}

func (b *Store) save(all []api.Grant) error {
	text, err := json.MarshalIndent(all, "", "  ")
	if err == nil {
		err = safefs.WriteDurably(b.path, append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot save the grants (%w), so they are as they were; remove the cause, and try again", err)
	}
	b.all = all
	return nil
}

// List is one workspace's grants.
type List []api.Grant

// Values returns those of one kind.
func (l List) Values(kind api.GrantKind) []string {
	var values []string
	for _, grant := range l {
		if grant.Kind == kind {
			values = append(values, grant.Value)
		}
	}
	return values
}

// Has reports whether there is any grant of a kind.
func (l List) Has(kind api.GrantKind) bool { return len(l.Values(kind)) > 0 }
