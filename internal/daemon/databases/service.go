package databases

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/snapshot"
)

// Service knows each database that is, or was, in history. It opens none until that is needed.
//
// A database is locked before any workspace, and several are locked in the order of their URLs.
type Service struct {
	Store *snapshot.Store
	// Dir holds the latest image of each database, and the commands that are connected to it.
	Dir  string
	Open Opener
	// Account is the name of the user's account.
	Account string
	// Grants returns those of every workspace.
	Grants func() []api.Grant
	// Tell leaves a line for the next command in a workspace.
	Tell func(workspace, line string)

	mu    sync.Mutex
	known map[string]*database
	// behind has the URLs whose history an interruption has left incomplete.
	behind sync.Map
	failed atomic.Int64 // CatchUp last failed at this time, in Unix nanoseconds.
}

// Start notes what a crash interrupted. CatchUp finishes that, since only a caller has the credentials.
func (s *Service) Start() {
	s.Store.Databases().Keep(s.contents)
	for _, url := range slices.Concat(URLs(s.unfinished()...), s.urlsOnDisk(visitsSuffix)) {
		s.behind.Store(url, true)
	}
}

func (s *Service) unfinished() []snapshot.Operation {
	return slices.Concat(s.Store.Databases().Unsettled(), s.Store.Databases().Unapplied())
}

func (s *Service) isBehind(url string) bool {
	_, behind := s.behind.Load(url)
	return behind
}

// writable returns the directories that the grants show commands to write.
func (s *Service) writable() (dirs []string) {
	for _, grant := range s.Grants() {
		if dirs = append(dirs, grant.Workspace); grant.Writable {
			dirs = append(dirs, grant.Value)
		}
	}
	return dirs
}

func (s *Service) isInHistory(url string) bool {
	return slices.ContainsFunc(s.Grants(), func(grant api.Grant) bool { return grant.Value == url && !grant.Prod })
}

// Due reports whether a command should call CatchUp. Commands do so only now and then, since a server that is away may be slow to show it.
func (s *Service) Due() (due bool) {
	const pause = 30 * time.Second
	for range s.behind.Range {
		return time.Since(time.Unix(0, s.failed.Load())) > pause
	}
	return false
}

// CatchUp tries to finish what was interrupted, and returns a line for each database that is still behind.
func (s *Service) CatchUp(login api.Login) (notes []string) {
	var urls []string
	for url := range s.behind.Range {
		urls = append(urls, url.(string))
	}
	if urls == nil {
		return nil
	}
	locked := s.Lock(urls, login)
	defer locked.Unlock()
	for _, url := range urls {
		if _, err := locked.Current(url); err != nil && !s.giveUp(url) {
			s.failed.Store(time.Now().UnixNano())
			slog.Warn("could not catch up with a database", "error", err)
			notes = append(notes, fmt.Sprintf("an interrupted change is yet to be finished and recorded in %v; clawrun goes on trying until that database's grant is revoked", err))
		}
	}
	return notes
}

// giveUp stops waiting for a locked database that cannot be read, if it is no longer in history. What is known of it is recorded.
func (s *Service) giveUp(url string) bool {
	d := s.database(url)
	if d.load(); s.isInHistory(url) || d.recordAbandoned() != nil {
		return false
	}
	s.behind.Delete(url)
	return true
}

// URLs returns the databases that the operations changed.
func URLs(ops ...snapshot.Operation) (urls []string) {
	for _, op := range ops {
		for _, summary := range op.Databases {
			if len(summary.Effects) > 0 {
				urls = append(urls, summary.URL)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(urls)))
}

func (s *Service) database(url string) *database {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]*database{}
	}
	if s.known[url] == nil {
		s.known[url] = &database{service: s, key: url, url: dburl.Of(url)}
	}
	return s.known[url]
}

// Prime takes the first image of a database that is being granted, so that no command has to wait for that.
func (s *Service) Prime(grant api.Grant, login api.Login) (*dbimage.Image, error) {
	locked := s.Lock([]string{grant.Value}, login, grant.Workspace)
	defer locked.Unlock()
	return locked.refresh(grant.Value, LimitOf(grant))
}

// LimitOf returns the size past which a granted database gets no image.
func LimitOf(grant api.Grant) int64 {
	if grant.MaxSize > 0 {
		return grant.MaxSize
	}
	return api.DefaultDatabaseSize
}

// ErrProduction refuses a change to a database that is granted with --prod in any workspace.
var ErrProduction = errors.New("it is granted with --prod, and clawrun never changes a production database")

// InProduction reports whether any workspace has a database granted with --prod.
func (s *Service) InProduction(url dburl.URL) bool {
	return slices.ContainsFunc(s.Grants(), func(grant api.Grant) bool {
		return grant.Kind == api.GrantDatabase && grant.Prod && dburl.Of(grant.Value).SameDatabase(url)
	})
}

// contents returns what the latest images and the unrecorded changes have in the store. It forgets the images that are of no more use.
func (s *Service) contents() (contents []dbimage.Content) {
	urls := slices.Concat(s.urlsOnDisk(imageSuffix), s.urlsOnDisk(visitsSuffix))
	s.mu.Lock()
	for url := range s.known {
		urls = append(urls, url)
	}
	s.mu.Unlock()
	for _, url := range slices.Compact(slices.Sorted(slices.Values(urls))) {
		d := s.database(url)
		d.mu.Lock()
		if len(d.visits) == 0 && !s.isBehind(url) && !s.isInHistory(url) {
			d.forget()
		}
		d.load()
		contents = append(contents, d.contents()...)
		d.mu.Unlock()
	}
	return contents
}

// Close ends the connections that were kept.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.known {
		if d.mu.TryLock() { // One that is in use has its connection closed when the daemon exits.
			d.disconnect()
			d.mu.Unlock()
		}
	}
}
