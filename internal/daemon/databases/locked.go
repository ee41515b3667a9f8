package databases

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/format/dbimage"
)

// Locked is the right to read and restore some databases, held until Unlock. No command connects to them meanwhile. It implements dbimage.Servers.
type Locked struct {
	service *Service
	held    []*database
	// fresh has those whose image has been brought up to date.
	fresh map[*database]bool
}

// Lock waits until nothing else is reading or restoring these databases.
func (s *Service) Lock(urls []string, login api.Login, untrusted ...string) *Locked {
	l := &Locked{service: s, fresh: map[*database]bool{}}
	for _, url := range slices.Compact(slices.Sorted(slices.Values(urls))) {
		d := s.database(url)
		d.mu.Lock()
		d.offer(login, untrusted)
		l.held = append(l.held, d)
	}
	return l
}

// Unlock gives the databases up.
func (l *Locked) Unlock() {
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
	_, behind := l.service.behind.Load(d.key)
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
	if err != nil {
		l.service.behind.Store(d.key, true)
	}
	return err
}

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
	var t transaction
	for _, change := range changes {
		d, err := l.find(change.URL)
		if err == nil && !l.fresh[d] {
			err = errors.New("a database was not read before it was to be changed")
		}
		var restore Restore
		if err == nil {
			restore, err = d.engine.Prepare(context.Background(), d.image, d.image.With(change.Pairs))
		}
		if err != nil {
			t.Abort()
			return nil, wrap(d, err)
		}
		t = append(t, prepared{l, d, restore})
	}
	return t, nil
}

func wrap(d *database, err error) error {
	if d == nil {
		return err
	}
	return &Error{d.url.Name, err}
}

type prepared struct {
	locked *Locked
	*database
	Restore
}

type transaction []prepared

// Commit goes on after a failure, since the journal already says that all of it is to happen.
func (t transaction) Commit() (err error) {
	for _, p := range t {
		image, failure := p.Restore.Commit(context.Background())
		if failure == nil {
			failure = p.setImage(image)
		}
		if failure != nil {
			p.locked.fresh[p.database] = false
			p.locked.service.behind.Store(p.key, true)
			err = errors.Join(err, wrap(p.database, failure))
		}
	}
	return err
}

// Abort marks the databases as behind, since the record may stand if its files were changed in part.
func (t transaction) Abort() {
	for _, p := range t {
		p.Restore.Abort()
		p.locked.service.behind.Store(p.key, true)
	}
}
