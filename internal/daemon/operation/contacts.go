package operation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/format/contact"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/internal/format/exchange"
)

// contactLog is what the daemon knows of a command's connections, beyond what its sandbox has seen.
type contactLog struct {
	mu sync.Mutex
	// since is when the current line of an interactive shell began.
	since time.Time
	// others has the hosts of brokered calls, and the databases that share a server with one in history and are not in it themselves.
	others []string
	// connected has the URLs of the databases in history, and compared what the latest checkpoint found in them.
	connected []string
	compared  []dbimage.Summary
	// requests has its own lock.
	requests exchange.Log
}

func (l *contactLog) add(reached string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.others = append(slices.DeleteFunc(l.others, func(known string) bool { return known == reached }), reached)
}

// noteDatabases follows a connection to a server, of whose granted databases some are in history and the others were approved.
func (l *contactLog) noteDatabases(address string, inHistory, approved []string) {
	l.mu.Lock()
	l.connected = slices.Compact(slices.Sorted(slices.Values(append(l.connected, inHistory...))))
	covered := slices.ContainsFunc(l.connected, func(url string) bool { return dburl.Of(url).IsAt(address) })
	l.mu.Unlock()
	for i := 0; i < len(approved) && covered; i++ {
		l.add(address + "/" + dburl.Of(approved[i]).Name)
	}
}

func (l *contactLog) noteCompared(changes []dbimage.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.compared = nil
	for _, change := range changes {
		l.compared = append(l.compared, change.Summary)
	}
}

// beginLine keeps what one line of a shell has reached from counting for the next.
func (l *contactLog) beginLine(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.since, l.others = at, nil
}

// Contacts implements snapshot.Watcher.
func (c *execution) Contacts() []string {
	c.contacts.mu.Lock()
	contacts, since := slices.Clone(c.contacts.others), c.contacts.since
	c.contacts.mu.Unlock()
	// An agent talks to its model for as long as it runs, and an undo must not stop to ask about that.
	if c.process != nil && c.agent == nil {
		contacts = append(contacts, c.process.ContactsSince(since)...)
	}
	return contact.Shorten(c.markEngines(contacts))
}

// Connected returns the URLs of the databases in history that the command has connected to.
func (c *execution) Connected() []string {
	c.contacts.mu.Lock()
	defer c.contacts.mu.Unlock()
	return slices.Clone(c.contacts.connected)
}

func (c *execution) reach() contact.Reach {
	reach := contact.Reach{Contacts: c.Contacts(), Requests: c.contacts.requests.Recent()}
	for _, url := range c.Connected() {
		reach.Databases = append(reach.Databases, dbimage.Summary{URL: url})
	}
	c.contacts.mu.Lock()
	defer c.contacts.mu.Unlock()
	reach.Databases = append(reach.Databases, c.contacts.compared...)
	return reach
}

// withNotUndone completes an error that says that a command's changes were not kept.
func (c *execution) withNotUndone(err error) error {
	if err == nil {
		return nil
	}
	rest := strings.Join(c.reach().NotUndone(), "; ")
	if rest == "" {
		return err
	} else if failure, is := errors.AsType[*api.Failure](err); is {
		completed := *failure
		completed.Message += "; not undone: " + rest
		return &completed
	}
	return fmt.Errorf("%w; not undone: %s", err, rest)
}
