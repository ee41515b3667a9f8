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
	"clawrun/internal/format/dburl"
)

// Store is the grants in one file. It is safe for concurrent use.
type Store struct {
	// Release tells this build of the daemon from any other.
	Release int64
	// Refusal, if set, says why the machine's ceiling forbids a grant, or returns "".
	Refusal func(api.Grant) string

	path string
	mu   sync.Mutex
	all  []api.Grant
}

// Open reads the file, which need not exist.
func Open(path string) (*Store, error) {
	s := &Store{path: path}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &s.all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the grants in %s (%w); correct that file, or remove it and grant them again", path, err)
	}
	return s, nil
}

func hasEnded(grant api.Grant) bool {
	return !grant.Expires.IsZero() && time.Now().After(grant.Expires)
}

// current returns the grants that still count. An expired directory grant stays until TakeEnded hands it over for its report.
func (s *Store) current() []api.Grant {
	return slices.DeleteFunc(slices.Clone(s.all), func(grant api.Grant) bool {
		return hasEnded(grant) && grant.Kind != api.GrantDirectory || grant.Release != 0 && grant.Release != s.Release
	})
}

// TakeEnded removes the delegations whose time is up, and returns them.
func (s *Store) TakeEnded() []api.Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := slices.DeleteFunc(s.current(), func(grant api.Grant) bool { return !hasEnded(grant) })
	if len(ended) == 0 || s.save(slices.DeleteFunc(s.current(), func(grant api.Grant) bool { return slices.Contains(ended, grant) })) != nil {
		return nil
	}
	return ended
}

// First returns the oldest grant that matches.
func (s *Store) First(wanted func(api.Grant) bool) (api.Grant, bool) {
	for _, grant := range s.All() {
		if wanted(grant) {
			return grant, true
		}
	}
	return api.Grant{}, false
}

// UseFirst is like First, but also counts the use. It removes a grant that is valid only once.
func (s *Store) UseFirst(wanted func(api.Grant) bool) (api.Grant, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.current()
	at := slices.IndexFunc(all, func(grant api.Grant) bool { return !hasEnded(grant) && wanted(grant) && s.refusal(grant) == "" })
	if at < 0 {
		return api.Grant{}, false
	} else if grant := all[at]; grant.Kind == api.GrantOnce {
		return grant, s.save(slices.Delete(all, at, at+1)) == nil
	}
	all[at].Uses++
	_ = s.save(all) // If this fails, only the count is lost.
	return all[at], true
}

// Use is UseFirst for one grant.
func (s *Store) Use(wanted api.Grant) bool {
	_, found := s.UseFirst(covers(wanted))
	return found
}

// Of returns one workspace's grants, but for those that Opened lists.
func (s *Store) Of(workspace string) List {
	return slices.DeleteFunc(s.All(), func(grant api.Grant) bool { return grant.Workspace != workspace || grant.OpenedBy != "" })
}

// Add saves grants. Each replaces any with the same workspace, kind, value and host, and any of the same database.
func (s *Store) Add(more []api.Grant) error {
	if err := s.Check(more...); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.current()
	for _, grant := range more {
		all = append(slices.DeleteFunc(all, replaces(grant)), grant)
	}
	return s.save(all)
}

// Remove takes back a grant or, if it has no value, all of its kind. It returns those that were there.
func (s *Store) Remove(grant api.Grant) ([]api.Grant, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	removed := slices.DeleteFunc(s.current(), func(other api.Grant) bool { return !covers(grant)(other) })
	return removed, s.save(slices.DeleteFunc(slices.Clone(s.all), covers(grant)))
}

func covers(grant api.Grant) func(api.Grant) bool {
	return func(other api.Grant) bool {
		return other.Workspace == grant.Workspace && other.Kind == grant.Kind && (grant.Value == "" || other.Value == grant.Value) &&
			(grant.Host == "" || other.Host == grant.Host)
	}
}

func replaces(grant api.Grant) func(api.Grant) bool {
	if grant.Kind != api.GrantDatabase {
		return covers(grant)
	}
	return func(other api.Grant) bool {
		return other.Workspace == grant.Workspace && other.Kind == grant.Kind && dburl.Of(other.Value).SameDatabase(dburl.Of(grant.Value))
	}
}

func (s *Store) save(all []api.Grant) error {
	text, err := json.MarshalIndent(all, "", "  ")
	if err == nil {
		err = safefs.WriteDurably(s.path, append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot save the grants (%w), so they are as they were; remove the cause, and try again", err)
	}
	s.all = all
	return nil
}

// List is one workspace's grants.
type List []api.Grant

// Values returns the values of the grants of one kind.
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
