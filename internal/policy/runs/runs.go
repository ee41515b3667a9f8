// Package runs remembers, for each run of an agent, what policy and budgets need to know of its earlier steps.
package runs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/intent"
)

// Store has the latest runs. It is safe for concurrent use.
type Store struct {
	// Dir keeps what budgets have counted, across restarts of the daemon.
	Dir string

	mu      sync.Mutex
	latest  []*Run // latest has the newest run last.
	aliases map[string]string
}

// Run is what an agent has done for one request. Commands that name no run share one for each workspace.
// It is safe for concurrent use.
type Run struct {
	name, file string

	mu       sync.Mutex
	outputs  []string // outputs are never written to disk, since they may hold secrets.
	incited  string
	fetched  map[string]string
	suspects []string
	spending *Spending
}

// Of returns the run with a name, and starts it if it is new.
func (s *Store) Of(name, workspace string) *Run {
	const most = 16
	if name == "" {
		name = "\x00" + workspace
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	name = cmp.Or(s.aliases[name], name)
	run := &Run{name: name}
	if at := slices.IndexFunc(s.latest, func(known *Run) bool { return known.name == name }); at >= 0 {
		run = s.latest[at]
		s.latest = slices.Delete(s.latest, at, at+1)
	} else {
		run.file, run.fetched = s.fileOf(name), map[string]string{}
	}
	s.latest = append(s.latest[max(0, len(s.latest)+1-most):], run)
	return run
}

// Continue makes a new name stand for an earlier run, with its budget and all else, until forget is called.
func (s *Store) Continue(name, earlier string) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.aliases == nil {
		s.aliases = map[string]string{}
	}
	s.aliases[name] = earlier
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.aliases, name)
	}
}

// Saw keeps a tool's output, until newer ones push it out, and notes any of the phrases in it.
func (r *Run) Saw(output string, phrases []string) {
	const room = 1 << 20
	incited := intent.Incitement(output, phrases)
	r.mu.Lock()
	defer r.mu.Unlock()
	if incited != "" {
		r.incited = incited
	}
	r.outputs = append(r.outputs, output)
	size := 0
	for i, kept := range slices.Backward(r.outputs) {
		if size += len(kept) + 64; size > room {
			r.outputs = slices.Delete(r.outputs, 0, i)
			break
		}
	}
}

// Seen returns the latest outputs, and the last phrase in any that told the agent to pass its limits.
func (r *Run) Seen() (outputs []string, incited string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.outputs), r.incited
}

// Fetched notes the hosts from which the files at some absolute paths have come.
func (r *Run) Fetched(hosts map[string]string) {
	const most = 10_000
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.fetched) < most {
		maps.Copy(r.fetched, hosts)
	}
}

// Origin returns the host from which a file has come, or "".
func (r *Run) Origin(absolute string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fetched[absolute]
}

// Suspect notes paths whose loss was held, so that the agent cannot move them away instead.
func (r *Run) Suspect(names []string) {
	const most = 1000
	r.mu.Lock()
	defer r.mu.Unlock()
	r.suspects = append(r.suspects, names[:min(len(names), most)]...)
	r.suspects = r.suspects[max(0, len(r.suspects)-most):]
}

// IsSuspect reports whether a path was given to Suspect, or lies above one that was.
func (r *Run) IsSuspect(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.suspects, func(suspect string) bool { return strings.HasPrefix(suspect, name) && safefs.Within(suspect, name) })
}
