package exchange

import (
	"fmt"
	"slices"
	"strings"
)

const (
	mostRequests = 100
	mostHosts    = 64
	mostNamed    = 5
)

// List is an operation's requests, in a bounded space.
type List struct {
	// Requests are in the order in which each first got its outcome.
	Requests []Request `cbor:"1,keyasint,omitempty"`
	// Omitted counts the requests that did not fit, and OmittedWrites the writes among them.
	Omitted       int `cbor:"2,keyasint,omitempty"`
	OmittedWrites int `cbor:"3,keyasint,omitempty"`
	// Hosts has each HOST:PORT to which the command could send nothing but requests that were seen.
	Hosts []string `cbor:"4,keyasint,omitempty"`
}

// weight orders requests by how much they would be missed.
func (r Request) weight() int {
	switch {
	case r.IsWrite():
		return 2
	case r.Stopped != "":
		return 1
	}
	return 0
}

func (l *List) add(r Request) {
	r.Count = max(r.Count, 1)
	for i, known := range l.Requests {
		if known.Count = r.Count; known == r {
			l.Requests[i].Count += r.Count
			return
		}
	}
	if l.Requests = append(l.Requests, r); len(l.Requests) <= mostRequests {
		return
	}
	least := 0
	for i, known := range l.Requests {
		if known.weight() <= l.Requests[least].weight() {
			least = i
		}
	}
	dropped := l.Requests[least]
	if l.Omitted += dropped.Count; dropped.IsWrite() {
		l.OmittedWrites += dropped.Count
	}
	l.Requests = slices.Delete(l.Requests, least, least+1)
}

func (l *List) addHost(address string) {
	if len(l.Hosts) < mostHosts && !l.Covers(address) {
		l.Hosts = append(l.Hosts, address)
	}
}

// With returns a new list, of these requests and then the later ones.
func (l List) With(later List) List {
	joined := List{slices.Clone(l.Requests), l.Omitted + later.Omitted, l.OmittedWrites + later.OmittedWrites, slices.Clone(l.Hosts)}
	for _, r := range later.Requests {
		joined.add(r)
	}
	for _, address := range later.Hosts {
		joined.addHost(address)
	}
	return joined
}

// HostsOnly is the list for another operation of the same command, which shares its connections but not its requests.
func (l List) HostsOnly() List { return List{Hosts: l.Hosts} }

// Covers reports whether all that was sent to HOST:PORT is known as requests.
func (l List) Covers(address string) bool { return slices.Contains(l.Hosts, address) }

// HasWrites reports whether any request may have changed something. A write is omitted only if all that are kept are writes.
func (l List) HasWrites() bool { return slices.ContainsFunc(l.Requests, Request.IsWrite) }

// NotUndone names the writes, in one phrase or none.
func (l List) NotUndone() []string {
	var names []string
	counts, more := map[string]int{}, l.OmittedWrites
	for _, r := range l.Requests {
		name := r.Name()
		if r.Status == switched {
			name += " (upgraded)"
		}
		switch {
		case !r.IsWrite():
		case counts[name] > 0:
			counts[name] += r.Count
		case len(names) < mostNamed:
			names, counts[name] = append(names, name), max(r.Count, 1)
		default:
			more += r.Count
		}
	}
	if len(names) == 0 {
		return nil
	}
	for i, name := range names {
		names[i] += times(counts[name])
	}
	if more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return []string{strings.Join(names, ", ")}
}
