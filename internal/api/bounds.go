package api

import "clawrun/sandbox/reach"

// Bounds is what an administrator's policy leaves to grants, with its paths expanded. A nil one bounds nothing.
type Bounds struct {
	File string
	// Broken means that the file cannot be used, so it allows nothing.
	Broken bool
	Mode   reach.Mode
	// Enforces means that no standing grant lets a command pass policy, except for the Templates.
	Enforces  bool
	Forbidden []GrantKind
	// Withheld has the patterns of the paths, and Removed those of the variables, that nothing shows.
	Withheld, Removed []string
	// Fixed has the keys whose values a profile cannot loosen any further.
	Fixed []string

	Domains, Ports, Sockets, Readable, Writable, Variables, Templates Only[string]
	Ranges                                                            Only[reach.Range]
}

// Only lists all that is allowed of one kind, if it is Set.
type Only[T any] struct {
	Set   bool
	Items []T
}
