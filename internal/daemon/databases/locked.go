package databases

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot"
)

// Locked is the right to read and restore some databases, held until Unlock. No command connects to them meanwhile. It implements dbimage.Servers.
type Locked struct {
	service *Service
	held    []*database
	// fresh has those whose image has been brought up to date.
	fresh map[*database]bool
	// open has the transactions that have not ended.
	open []prepared
}

// Lock waits until nothing else is reading or restoring these databases.
func (s *Service) Lock(urls []string, login api.Login, untrusted ...string) *Locked {
	l := &Locked{service: s, fresh: map[*database]bool{}}
	if len(urls) == 0 {
		return l
	}
	untrusted = slices.Concat(untrusted, s.writable())
	for _, url := range s.withUnsettled(urls) {
		d := s.database(url)
		d.mu.Lock()
		d.offer(login, untrusted)
		l.held = append(l.held, d)
	}
	return l
}

// withUnsettled adds the databases that an unsettled operation changes together with one of these, and sorts them all.
func (s *Service) withUnsettled(urls []string) []string {
	if slices.ContainsFunc(urls, s.isBehind) {
		for _, op := range s.Store.Databases().Unsettled() {
			if own := URLs(op); slices.ContainsFunc(own, func(url string) bool { return slices.Contains(urls, url) }) {
				urls = slices.Concat(urls, own)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(urls)))
}

// Unlock gives the databases up. It aborts a transaction that a panic has left open, which would keep its tables locked.
func (l *Locked) Unlock() {
	l.Abort()
	for _, d := range l.held {
		d.mu.Unlock()
	}
	l.held = nil
}

func (l *Locked) find(url string) (*database, error) {
	at := slices.IndexFunc(l.held, func(d *database) bool { return d.key == url })
	if at < 0 {
		return nil, fmt.Errorf("the database %s is not locked", url)
	}
	return l.held[at], nil
}

// Error is a failure to read or change one database.
type Error struct {
	Name string
	Err  error
}

func (e *Error) Error() string { return "the database " + e.Name + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Current implements dbimage.Servers.
func (l *Locked) Current(url string) (*dbimage.Image, error) { return l.refresh(url, 0) }

func (l *Locked) refresh(url string, limit int64) (*dbimage.Image, error) {
	d, err := l.find(url)
	if err != nil {
		return nil, err
	} else if err = l.update(d, limit, nil); err != nil {
		return nil, &Error{d.url.Name, err}
	}
	return d.image, nil
}

// update refreshes a database's image once, and first finishes whatever was interrupted there.
func (l *Locked) update(d *database, limit int64, asking *visit) error {
	if l.fresh[d] {
		return nil
	} else if l.service.InProduction(d.url) {
		l.service.behind.Delete(d.key)
		return ErrProduction
	}
	behind := l.service.isBehind(d.key)
	if d.load(); behind {
		d.silenceUnsettled()
	}
	if err := d.refresh(limit, asking); err != nil {
		return err
	}
	if l.fresh[d] = true; !behind {
		return nil
	}
	l.service.behind.Delete(d.key)
	err := errors.Join(d.recordAbandoned(), l.settle(d))
	if err != nil || changesAny(l.service.Store.Databases().Unapplied(), d.key) {
		l.service.behind.Store(d.key, true)
	}
	return err
}

func changesAny(ops []snapshot.Operation, url string) bool { return slices.Contains(URLs(ops...), url) }

// settle finishes the operations whose transaction in a database may not have committed.
func (l *Locked) settle(d *database) error {
	store := l.service.Store
	for _, op := range store.Databases().Unsettled() {
		if !slices.Contains(URLs(op), d.key) {
			continue
		} else if err := store.Databases().Settle(op.ID, l); err != nil {
			return fmt.Errorf("operation %s cannot be finished: %w", op.ID, err)
		}
		if settled, err := store.Find(op.ID); err == nil && settled.Reason != op.Reason {
			l.service.Tell(op.Workspace, "operation "+op.ID+": "+settled.Reason)
		}
	}
	return nil
}

// Prepare implements dbimage.Servers.
func (l *Locked) Prepare(changes []dbimage.Change) (dbimage.Transaction, error) {
	for _, change := range changes {
		d, err := l.find(change.URL)
		if err == nil {
			err = l.prepare(d, change.Pairs)
		}
		if err != nil {
			l.Abort()
			return nil, err
		}
	}
	return l, nil
}

func (l *Locked) prepare(d *database, pairs []dbimage.Pair) error {
	if !l.fresh[d] {
		return &Error{d.url.Name, errors.New("it was not read before it was to be changed")}
	}
	restore, err := d.engine.Prepare(context.Background(), d.image, d.image.With(pairs))
	if err != nil {
		return &Error{d.url.Name, err}
	}
	l.open = append(l.open, prepared{d, restore})
	return nil
}

type prepared struct {
	*database
	Restore
}

// Commit implements dbimage.Transaction. It goes on after a failure, since the journal already says that all of it is to happen.
func (l *Locked) Commit() (err error) {
	for _, p := range l.takeOpen() {
		failure := panics.Catch(func() error {
			image, err := p.Commit(context.Background())
			if err != nil {
				return err
			}
			return p.setImage(image)
		})
		if failure != nil {
			l.fresh[p.database] = false
			l.service.behind.Store(p.key, true)
			err = errors.Join(err, &Error{p.url.Name, failure})
		}
	}
	return err
}

// Abort implements dbimage.Transaction. It marks the databases as behind, since the record may stand if its files were changed in part.
func (l *Locked) Abort() {
	for _, p := range l.takeOpen() {
		p.Abort()
		l.service.behind.Store(p.key, true)
	}
}

func (l *Locked) takeOpen() (open []prepared) {
	open, l.open = l.open, nil
	return open
}
