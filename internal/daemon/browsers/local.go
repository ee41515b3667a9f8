package browsers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"clawrun/browser"
	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// opening is one run of the local browser, from start to end. History records it as one operation on the profile directory.
type opening struct {
	*browser.Browser
	id       string
	port     uint16
	headless bool
	// latest is the most recent caller, whose grants and dev servers the browser uses.
	latest   atomic.Pointer[Visit]
	ended    chan struct{}
	recorded error
}

// quiet is a snapshot.Watcher that does nothing, for a recording that has no checkpoint before its end.
type quiet struct{}

// UnderWay implements snapshot.Watcher.
func (quiet) UnderWay() []string { return nil }

// Contacts implements snapshot.Watcher.
func (quiet) Contacts() []string { return nil }

// Recorded implements snapshot.Watcher.
func (quiet) Recorded(snapshot.Operation) {}

// record begins an operation whose workspace is the profile directory, so that no command can read its cookies in history.
func (m *Manager) record(id string, v Visit) (*snapshot.Recording, error) {
	verb := v.Call.Verb
	if verb.IsTool() {
		verb = call.Open
	}
	recording, err := m.Store.Record(snapshot.Operation{
		ID: id, Kind: snapshot.KindBrowser, Mode: snapshot.ModeLive, Workspace: m.ProfileDir(), Profile: v.Plan.Profile.Name, Argv: []string{"clawrun", "browser", string(verb)},
	}, []snapshot.Root{{Path: m.ProfileDir()}}, quiet{})
	if err != nil {
		return nil, fmt.Errorf("the browser's profile cannot be saved first (%w), so nothing was done; remove the cause, and try again", err)
	}
	return recording, nil
}

func (m *Manager) open(v Visit) (*opening, error) {
	if err := os.MkdirAll(m.ProfileDir(), 0o700); err != nil {
		return nil, err
	}
	user := v.As.Command
	o := &opening{id: api.NewID(), port: v.port(), headless: v.Call.Headless || v.Call.Verb.IsTool() || user.Getenv("DISPLAY") == "", ended: make(chan struct{})}
	o.latest.Store(&v)
	var recording *snapshot.Recording
	var err error
	o.Browser, err = browser.Launch(m.Sandbox, browser.Config{
		Program: v.Plan.Profile.Browser.Program, Headless: o.headless, Port: o.port, ProfileDir: m.ProfileDir(),
		DownloadsDir: filepath.Join(cmp.Or(user.Getenv("HOME"), m.Dir), "Downloads", "clawrun"), Like: v.Plan.Sandbox, Homes: v.Plan.Homes, Env: user.Env,
		Network: func() reach.Network {
			latest := o.latest.Load()
			rules := latest.Network()
			rules.HostPorts = slices.Concat(rules.HostPorts, m.Sandbox.Published()[latest.As.Workspace])
			rules.Opened = withRules(rules.Opened, latest.Plan.Profile.Network.Rules)
			return rules
		},
		Mask: secret.Mask,
		WhyBlocked: func(url string, resolved bool) string {
			return o.latest.Load().whyBlocked(url, resolved, o.Process().Denials())
		},
		Record: func() (id string, _ sandbox.Recorder, err error) {
			recording, err = m.record(o.id, v)
			return o.id, recording, err
		},
	})
	if err != nil {
		if recording != nil {
			if _, err := recording.Close(new(1)); err != nil {
				slog.Error("the browser's changes to its profile are recorded at the next start", "error", err)
			}
		}
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.local = o
	stopping, done := m.Hold()
	go func() {
		defer done()
		defer close(o.ended)
		defer context.AfterFunc(stopping, func() { o.Close() })()
		<-o.Gone()
		if _, o.recorded = recording.Close(new(0)); o.recorded != nil {
			slog.Error("the browser's changes to its profile were not recorded", "error", o.recorded)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.local = nil
	}()
	return o, nil
}

// reuse refuses a caller with other network rules, since open connections and cached pages would bypass those.
func (o *opening) reuse(v Visit, state *call.State) error {
	if own, theirs := o.latest.Load().Network(), v.Network(); own.Mode != theirs.Mode || own.Mode == reach.Allowlist && !slices.Equal(own.Domains, theirs.Domains) && o.latest.Load().As.Workspace != v.As.Workspace {
		return api.Fail(api.Denied, "the managed browser was opened under other network rules than these (%s, profile %s); `clawrun browser restart` starts it under these",
			own.Mode, o.latest.Load().Plan.Profile.Name)
	}
	o.latest.Store(&v)
	if state.Reused = true; v.Call.Port != 0 && v.Call.Port != o.port || v.Call.Headless && !o.headless {
		state.Notes = []string{"it was open already, and keeps its port and its window; `clawrun browser restart` takes --port and --headless"}
	}
	return nil
}

func (o *opening) close() (call.State, error) {
	state := o.State()
	closed, users := o.Close()
	<-o.ended
	state = call.State{ProfileDir: state.ProfileDir, Operation: o.id, Closed: &closed, UserBrowsers: users, Notes: state.Notes}
	if o.recorded != nil {
		state.Notes = append(state.Notes, fmt.Sprintf("its changes to its profile are not yet in history (%v); clawrun adds them when it next starts", o.recorded))
	}
	if closed.Running {
		return state, fmt.Errorf("PID %d (%s) is still there after its task was killed, as when a disk hangs; wait, and see `clawrun browser status`", closed.PID, closed.Cmdline)
	}
	return state, nil
}

// clean empties the profile directory, and returns the ID of the operation that saved the old content, or "".
func (m *Manager) clean(v Visit) (string, error) {
	var paths []string
	err := filepath.WalkDir(m.ProfileDir(), func(name string, _ fs.DirEntry, err error) error {
		paths = append(paths, name)
		return err
	})
	if len(paths) < 2 {
		return "", nil
	}
	id := api.NewID()
	recording, unrecorded := m.record(id, v)
	if unrecorded != nil {
		return "", unrecorded
	}
	for i := len(paths) - 1; i > 0 && err == nil; i-- {
		if err = recording.Remove(paths[i]); err == nil {
			err = os.Remove(paths[i])
		}
	}
	status := 0
	if err != nil {
		status = 1
	}
	_, unrecorded = recording.Close(&status)
	if err = errors.Join(err, unrecorded); err != nil {
		return id, fmt.Errorf("the profile was cleaned only in part (%w); remove the cause and clean again, or `rollback %s`", err, id)
	}
	return id, nil
}
