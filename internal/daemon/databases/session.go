package databases

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/format/dbimage"
	"clawrun/sandbox/reach"
)

// Session is one command's use of databases. It costs nothing until the command connects.
type Session struct {
	Service *Service
	// Describe returns the command, its caller's login, and the directories that it can write.
	Describe func() (_ Command, _ api.Login, untrusted []string)
	// Serves reports whether it is a job, whose changes are recorded while it runs, and Flush makes such a record now.
	Serves func() bool
	Flush  func()

	mu     sync.Mutex
	visits map[*database]*visit
	ended  bool
}

func (s *Session) visited() map[*database]*visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.visits)
}

// Connect returns once the database has a current image. traffic is to be told of the connection's bytes.
func (s *Session) Connect(grant api.Grant) (traffic func(reach.Traffic), err error) {
	d := s.Service.database(grant.Value)
	if v := s.visited()[d]; v != nil {
		if v.closes.Add(1); v.open.Load() == 0 { // It can hold no lock in the database, so it may wait for an image that is being taken.
			d.mu.Lock()
			defer d.mu.Unlock()
		}
		return d.traffic(v), nil
	}
	// History must have what the jobs wrote before what this command writes.
	d.mu.Lock()
	var jobs []*Session
	for _, v := range d.visits {
		if v.serves() && v.isActive() {
			jobs = append(jobs, v.session)
		}
	}
	d.mu.Unlock()
	for _, job := range jobs {
		job.Flush()
	}
	command, login, untrusted := s.Describe()
	locked := s.Service.Lock([]string{d.key}, login, untrusted...)
	defer locked.Unlock()
	if v := s.visited()[d]; v != nil { // Another of its connections came first.
		return d.traffic(v), nil
	} else if err := locked.update(d, LimitOf(grant), nil); err != nil {
		return nil, err
	}
	v := &visit{Command: command, session: s}
	v.spoke.Store(true) // The image is current, so its first bytes need not wait for another.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, ErrUnreachable
	}
	d.visits = append(d.visits, v)
	if err := d.saveVisits(); err != nil {
		_ = d.leave(v) // The first error is the one to report.
		return nil, err
	} else if s.visits == nil {
		s.visits = map[*database]*visit{}
	}
	s.visits[d] = v
	return d.traffic(v), nil
}

// Busy reports whether the command may have changed a database since its last operation.
func (s *Session) Busy() bool {
	for d, v := range s.visited() {
		if v.isActive() || !d.mu.TryLock() {
			return true
		}
		unrecorded := len(v.Changes) > 0
		if d.mu.Unlock(); unrecorded {
			return true
		}
	}
	return false
}

// Collected is what a command has done to its databases since its last operation. They stay locked until Unlock.
type Collected struct {
	*Locked
	// Changes has an entry for each database, also if nothing changed there.
	Changes []dbimage.Change
	// Problems has a line for each database that could not be read.
	Problems []string

	// taken says how many of each visit's changes are in Changes.
	taken  map[*visit]int
	visits map[*database]*visit
}

// Collect compares the command's databases with their images. It returns nil if the command has connected to none.
func (s *Session) Collect() *Collected {
	visits := s.visited()
	if len(visits) == 0 {
		return nil
	}
	c := &Collected{visits: visits, taken: map[*visit]int{}}
	var urls []string
	for d := range c.visits {
		urls = append(urls, d.key)
	}
	_, login, untrusted := s.Describe()
	c.Locked = s.Service.Lock(urls, login, untrusted...)
	for _, d := range c.held {
		v, own := c.visits[d], dbimage.Change{Summary: dbimage.Summary{URL: d.key}}
		if v == nil {
			continue
		} else if v.isActive() {
			err := panics.Catch(func() error { return c.update(d, 0, v) })
			if v.unread = err != nil; v.unread {
				own.Uncovered = []string{"whatever could not be read afterwards"}
				c.Problems = append(c.Problems, fmt.Sprintf("cannot tell what the command did to the database %s (%v), so none of that is judged or taken back; "+
					"it becomes an operation of its own once clawrun can read the database again", d.url.Name, err))
			}
		}
		c.taken[v], v.collected = len(v.Changes), len(v.Changes) > 0
		if c.Changes = append(c.Changes, v.Changes...); len(v.Changes) == 0 || own.Uncovered != nil {
			c.Changes = append(c.Changes, own)
		}
	}
	return c
}

// Recorded says that the journal has the changes.
func (c *Collected) Recorded() {
	for d, v := range c.visits {
		if c.taken[v] == 0 {
			continue
		}
		v.Changes, c.taken[v], v.collected = v.Changes[c.taken[v]:], 0, false
		if err := d.saveVisits(); err != nil {
			slog.Warn("could not note that a database's changes are recorded", "op", v.Command.ID, "error", err)
		}
	}
}

// Pending reports whether some of the changes have yet to be recorded.
func (c *Collected) Pending() bool {
	return dbimage.Changed(c.Changes) && slices.ContainsFunc(slices.Collect(maps.Values(c.taken)), func(count int) bool { return count > 0 })
}

// End follows the command's end. What its last operation did not get, or all that is new unless that was collected, is recorded later.
func (s *Session) End(collected bool) {
	s.mu.Lock()
	visits := s.visits
	s.visits, s.ended = nil, true
	s.mu.Unlock()
	for d, v := range visits {
		d.mu.Lock()
		if v.session = nil; v.outlasts {
			v.lingers.Store(true)
			d.stopLingering(v)
		} else if len(v.Changes) > 0 || v.unread || !collected && v.isActive() {
			v.spoke.Store(v.unread || !collected)
			s.Service.behind.Store(d.key, true)
		} else if err := d.leave(v); err != nil {
			slog.Warn("could not note that a command has left a database", "op", v.Command.ID, "error", err)
		}
		d.mu.Unlock()
	}
}
