package sandbox

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"clawrun/internal/format/contact"
)

// mostContacts bounds each list of what a command has connected to.
const mostContacts = 256

// dial is the latest connection of a command to an address.
type dial struct {
	target netip.AddrPort
	at     time.Time
}

// noteDial forgets a fetch before it forgets a service.
func (a *attempts) noteDial(target netip.AddrPort) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.dialled = slices.DeleteFunc(a.dialled, func(d dial) bool { return d.target == target }); len(a.dialled) >= mostContacts {
		at := max(0, slices.IndexFunc(a.dialled, func(d dial) bool { return contact.IsForFetching(d.target.Port()) }))
		a.dialled = slices.Delete(a.dialled, at, at+1)
	}
	a.dialled = append(a.dialled, dial{target, time.Now()})
}

// noteSocket keeps granted sockets apart from the denials, of which only the latest are kept.
func (a *attempts) noteSocket(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sockets == nil {
		a.sockets = map[string]time.Time{}
	}
	if _, known := a.sockets[name]; known || len(a.sockets) < mostContacts {
		a.sockets[name] = time.Now()
	}
}

// Contacts returns what the command has connected to outside the task: HOST:PORT, or a granted socket's path.
func (p *Process) Contacts() []string { return p.ContactsSince(time.Time{}) }

// ContactsSince is Contacts for the connections that were made after a time.
func (p *Process) ContactsSince(since time.Time) []string {
	if since.Before(p.started) {
		since = p.started
	}
	var dialled []netip.AddrPort
	p.attempts.mu.Lock()
	for _, d := range p.attempts.dialled {
		if d.at.After(since) {
			dialled = append(dialled, d.target)
		}
	}
	sockets := slices.DeleteFunc(slices.Sorted(maps.Keys(p.attempts.sockets)), func(name string) bool { return !p.attempts.sockets[name].After(since) })
	p.attempts.mu.Unlock()
	return append(p.lease.task.network.ContactsSince(since, dialled), sockets...)
}
