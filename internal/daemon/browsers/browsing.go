// Package browsers keeps the daemon's managed browsers: at most one here, and one on each
// other machine. Service checks what a caller may do, and Manager does it.
package browsers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"clawrun/browser"
	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/bounds"
	"clawrun/profiles"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Manager starts, drives and ends the browsers. It is safe for concurrent use.
type Manager struct {
	Dir     string // Dir holds the browser's files, which commands cannot see.
	Store   *snapshot.Store
	Sandbox *sandbox.Runtime
	// Hold keeps the daemon from exiting until done is called. The context stopping ends when the daemon is told to stop.
	Hold func() (stopping context.Context, done func())

	turn sync.Mutex // turn is held while the local browser starts or ends.
	far  sync.Mutex // far is held during a call to another machine.

	mu      sync.Mutex
	local   *opening
	remotes map[string]*remote
}

// Visit is one call to the browser, with the access rights of its caller.
type Visit struct {
	Call         call.Request
	As           *api.Run
	Plan         *access.Plan
	Network      func() reach.Network
	MayDownload  bool
	BrokeredCall func(*api.BrokeredCall, []int)
}

func (v Visit) port() uint16 { return cmp.Or(v.Call.Port, uint16(v.Plan.Profile.Browser.Port)) }

// ProfileDir returns the profile directory of the local browser.
func (m *Manager) ProfileDir() string { return filepath.Join(m.Dir, "profile") }

func (m *Manager) here() *opening {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.local
}

// IsOpen reports whether the local browser is running.
func (m *Manager) IsOpen() bool { return m.here() != nil }

// Ports returns the debugging ports on the host's loopback, keyed by the machine that runs each browser.
func (m *Manager) Ports() map[string]uint16 {
	m.mu.Lock()
	defer m.mu.Unlock()
	ports := map[string]uint16{}
	if m.local != nil {
		ports[""] = m.local.port
	}
	for host, r := range m.remotes {
		ports[host] = r.tunnel.Port
	}
	return ports
}

// DefaultHost returns the machine for a call that names none: this one, unless the only open browser is elsewhere.
func (m *Manager) DefaultHost() (string, error) {
	switch hosts := slices.Sorted(maps.Keys(m.Ports())); {
	case len(hosts) == 0:
		return "", nil
	case len(hosts) == 1 || hosts[0] == "":
		return hosts[0], nil
	default:
		return "", api.Fail(api.Misused, "browsers are open on %q; name one with --host", hosts)
	}
}

// Do performs a verb or a tool that needs the browser. The answer to a tool includes the browser's state.
func (m *Manager) Do(ctx context.Context, v Visit) (answer call.Answer, err error) {
	if v.Call.Host != "" {
		if answer, err = m.doElsewhere(ctx, v); answer.Result != nil && answer.Result.Reason == call.LoadFailed {
			answer.Result.Message += "; the browser runs on " + v.Call.Host + ", so localhost is that machine"
		}
	} else {
		answer, err = m.doHere(ctx, v)
	}
	if inUse, is := errors.AsType[*call.PortError](err); is {
		taken := slices.Concat(append(slices.Collect(maps.Values(m.Sandbox.Published())), slices.Collect(maps.Values(m.Ports())))...)
		inUse.Ours = slices.Contains(taken, inUse.Port)
		err = api.PortFailure(inUse)
	}
	return answer, err
}

func (m *Manager) doHere(ctx context.Context, v Visit) (call.Answer, error) {
	state, o, err := m.step(v)
	switch {
	case err != nil:
	case v.Call.Verb.IsTool():
		var result *call.Result
		if result, err = o.Use(ctx, v.Call); err == nil && result.Reason == call.LoadFailed {
			v.Explain(result, o.Process().Denials())
		}
		state.Notes = append(state.Notes, o.State().Notes...)
		return call.Answer{State: &state, Result: result}, err
	case v.Call.URL != "":
		if err = o.Show(ctx, v.Call.URL, v.MayDownload); err != nil {
			err = fmt.Errorf("the browser is open, but did not open the page (%w); try again, or run `clawrun browser restart`", err)
		}
		state.Notes = append(state.Notes, o.State().Notes...)
	}
	return call.Answer{State: &state}, err
}

// step starts or ends the local browser as the verb needs, and returns it if it is running.
func (m *Manager) step(v Visit) (state call.State, o *opening, err error) {
	m.turn.Lock()
	defer m.turn.Unlock()
	verb, o := v.Call.Verb, m.here()
	state.ProfileDir = m.ProfileDir()
	if o != nil && verb == call.Restart {
		v.Call.Headless, v.Call.Port = v.Call.Headless || o.headless, cmp.Or(v.Call.Port, o.port)
	}
	if o != nil && (verb == call.Close || verb == call.Restart || verb == call.Clean) {
		if state, err = o.close(); err != nil {
			return state, nil, err
		}
		o = nil
	} else if verb == call.Restart {
		return state, nil, nil
	}
	switch {
	case verb == call.Clean:
		state.Operation, err = m.clean(v)
	case verb == call.Status, verb == call.Close:
	case o != nil:
		err = o.reuse(v, &state)
	default:
		if o, err = m.open(v); err != nil && state.Closed != nil {
			err = fmt.Errorf("closed PID %d, and could not start it again: %w", state.Closed.PID, err)
		} else if verb.IsTool() {
			state.Notes = []string{"opened the managed browser, headless; `clawrun browser close` ends it"}
		}
	}
	if o != nil {
		now := o.State()
		now.Operation, now.Reused, now.Closed, now.UserBrowsers, now.Notes = o.id, state.Reused, state.Closed, state.UserBrowsers, append(state.Notes, now.Notes...)
		state = now
	}
	return state, o, err
}

// Narrow returns the network rules for a caller on another machine: the caller's own, unless the local ones are stricter.
func Narrow(here, callers reach.Network) reach.Network {
	switch {
	case here.Mode == reach.None, here.Mode == reach.Allowlist && callers.Mode == reach.Open:
		return here
	case here.Mode == reach.Allowlist:
		callers.Domains = slices.DeleteFunc(slices.Clone(callers.Domains), func(domain string) bool { return !slices.Contains(here.Domains, domain) })
	}
	callers.HostPorts, callers.AllHostPorts, callers.Published = here.HostPorts, here.AllHostPorts, here.Published
	return callers
}

// Search asks the service that the profile names.
func Search(ctx context.Context, v Visit) *call.Result {
	if v.Plan.Profile.Network.Mode == profiles.None {
		return call.Block(call.NetworkDenied, `network.mode is "none" here, so no query leaves; `+v.Plan.Remedy("network.mode", "the user can change it in the profile or in .clawrun.toml"))
	}
	settings := v.Plan.Profile.Browser
	if refusal := searchRefusal(v.Plan.Bounds, settings); refusal != "" {
		return call.Block(call.NetworkDenied, "no query leaves, since "+refusal)
	}
	return browser.Search(ctx, settings.Search, settings.SearchURL, v.As.Trusted().Env, v.Call.Query)
}

// searchRefusal says why the ceiling forbids the search service, which the daemon asks from outside the sandbox.
func searchRefusal(b *api.Bounds, settings profiles.Browser) string {
	if settings.SearchURL == "" && settings.Search != "brave" {
		return ""
	}
	service, err := url.Parse(cmp.Or(settings.SearchURL, "https://api.search.brave.com"))
	if err != nil {
		return "" // The search reports that, and sends nothing.
	}
	return bounds.HostRefusal(b, strings.ToLower(service.Hostname()), cmp.Or(service.Port(), map[string]string{"http": "80", "https": "443"}[service.Scheme]))
}
