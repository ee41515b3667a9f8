// Package contact reads what a command connected to: HOST:PORT, a socket's path, or a container engine.
package contact

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/internal/format/exchange"
)

const (
	// Engine starts the contact with a container engine. The path of its socket follows.
	Engine = "docker:"
	// BeyondHistory names what a rollback leaves of an operation that reached a container engine.
	BeyondHistory = "its containers, images and volumes, and what a container wrote through a bind mount, which is not in history"
	// more ends a list that was cut short.
	more = "and more"
)

// IsEngine reports whether a contact is a container engine, and not a host named docker.
func IsEngine(contact string) bool { return strings.HasPrefix(contact, Engine+"/") }

// IsForFetching reports whether another machine's port is for the web, DNS or ssh, where most commands only fetch.
func IsForFetching(port uint16) bool { return port == 22 || port == 53 || port == 80 || port == 443 }

// IsService reports whether a contact may be a database: a socket, a port of this machine, or a port that is not for fetching.
func IsService(contact string) bool {
	host, written, err := net.SplitHostPort(contact)
	port, _ := strconv.ParseUint(written, 10, 16) // What is no number is not for fetching.
	return strings.HasPrefix(contact, "/") || IsEngine(contact) || err == nil && (host == "localhost" || !IsForFetching(uint16(port)))
}

// Shorten keeps the first few contacts. It leaves out a service only if there are too many of those.
func Shorten(contacts []string) (kept []string) {
	const most = 16
	if len(contacts) <= most {
		return contacts
	}
	room := most - len(services(contacts))
	for _, contact := range contacts {
		if !IsService(contact) {
			if room--; room < 0 {
				continue
			}
		}
		kept = append(kept, contact)
	}
	return append(kept[:most], more)
}

func services(contacts []string) []string {
	found := slices.DeleteFunc(slices.Clone(contacts), func(contact string) bool { return !IsService(contact) })
	if len(found) > 0 && len(found) == len(contacts)-1 && contacts[len(found)] == more {
		return contacts // Those that were left out may be services too.
	}
	return found
}

// Reach is what an operation did outside its files.
type Reach struct {
	Contacts []string
	// Databases are those in history that it connected to.
	Databases []dbimage.Summary
	// Requests are those to the hosts that have a key or a rule.
	Requests exchange.List
}

// Uncovered returns the contacts that are not the server of a database in history.
func (r Reach) Uncovered() []string { return r.uncovered(r.Contacts) }

// Unseen returns those of them at which its requests are not known.
func (r Reach) Unseen() []string { return slices.DeleteFunc(r.Uncovered(), r.Requests.Covers) }

// Services returns those of the unseen that are services.
func (r Reach) Services() []string {
	return slices.DeleteFunc(r.uncovered(services(r.Contacts)), r.Requests.Covers)
}

func (r Reach) uncovered(contacts []string) []string {
	return slices.DeleteFunc(slices.Clone(contacts), func(contact string) bool {
		return slices.ContainsFunc(r.Databases, func(database dbimage.Summary) bool { return dburl.Of(database.URL).IsAt(contact) })
	})
}

// NotUndone names what no rollback takes back of it, apart from what it may only have fetched.
func (r Reach) NotUndone() []string {
	return append(Describe(r.Services(), r.Databases), r.Requests.NotUndone()...)
}

// Describe names what no rollback takes back at these contacts and databases. What a container engine did comes first.
func Describe(contacts []string, databases []dbimage.Summary) (phrases []string) {
	if slices.ContainsFunc(contacts, IsEngine) {
		phrases = append(phrases, "what Docker did: "+BeyondHistory)
	}
	others := slices.Compact(slices.Sorted(slices.Values(contacts)))
	if others = slices.DeleteFunc(others, func(contact string) bool { return IsEngine(contact) || contact == more }); len(others) > 0 {
		if slices.Contains(contacts, more) {
			others = append(others, more)
		}
		phrases = append(phrases, "whatever was sent to "+strings.Join(others, ", "))
	}
	if !slices.ContainsFunc(databases, func(database dbimage.Summary) bool { return len(database.Uncovered) > 0 }) {
		return phrases
	}
	for _, database := range dbimage.NetEffects(databases) {
		if len(database.Uncovered) > 0 {
			phrases = append(phrases, "the changes to "+strings.Join(database.Uncovered, ", ")+", on the server of the database "+dburl.Of(database.URL).Name)
		}
	}
	return phrases
}
