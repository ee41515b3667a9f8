package inbox

import (
	"errors"
	"reflect"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"clawrun/internal/api"
	"clawrun/internal/client"
)

type tab int

const (
	heldTab tab = iota
	historyTab
)

// list is the operations of one tab.
type list struct {
	ops    []api.Operation
	cursor int
	loaded bool
}

// replace keeps the cursor on its operation, if that is still there.
func (l *list) replace(ops []api.Operation) {
	if len(l.ops) > 0 {
		if i := slices.IndexFunc(ops, func(op api.Operation) bool { return op.ID == l.ops[l.cursor].ID }); i >= 0 {
			l.cursor = i
		}
	}
	l.ops, l.loaded = ops, true
	l.move(0)
}

func (l *list) move(by int) { l.cursor = max(0, min(l.cursor+by, len(l.ops)-1)) }

// model is the state of the inbox.
type model struct {
	backend backend
	home    string
	now     func() time.Time
	after   func(time.Duration, tea.Msg) tea.Cmd

	width, height int
	tab           tab
	lists         [2]list
	// Changes that come while the lists load are folded into one more load.
	loading, stale bool
	offline        string // offline says why the daemon is out of reach.

	shown    api.Operation // shown is the operation under the cursor. Its ID is "" if there is none.
	version  int           // version grows whenever shown changes, so that a late answer about another is dropped.
	fetching bool
	details  *details
	preview  *previewed
	pane     pane
	help     bool

	guard     guard
	rejecting *rejection
	busy      bool
	message   line
}

// These are the model's messages.
type (
	changed      struct{}
	disconnected struct{ err error }
	aged         struct{}
	listed       struct {
		ops map[tab][]api.Operation
		err error
	}
	fetched struct {
		version int
		details details
	}
	previewed struct {
		version int
		reply   api.Reply
		err     error
	}
	// finished is the end of an approval, a rejection or a rollback.
	finished      struct{ message line }
	needsTerminal struct{ approval }
)

// ageInterval is how often the ages in the list are redrawn.
const ageInterval = 10 * time.Second

func newModel(b backend, home string) *model {
	return &model{backend: b, home: home, now: time.Now, after: func(d time.Duration, msg tea.Msg) tea.Cmd {
		return tea.Tick(d, func(time.Time) tea.Msg { return msg })
	}}
}

func (m *model) Init() tea.Cmd { return m.after(ageInterval, aged{}) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.handle(msg)
	return m, tea.Batch(cmd, m.follow())
}

func (m *model) handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.pane.resize(m.width)
	case tea.KeyPressMsg:
		return m.press(msg)
	case tea.PasteMsg:
		if m.rejecting != nil {
			m.rejecting.add(msg.Content)
		}
	case confirmed:
		return m.confirm(msg)
	case aged:
		return m.after(ageInterval, aged{})
	case changed:
		return m.reload()
	case disconnected:
		m.lose(msg.err)
	case listed:
		return m.take(msg)
	case fetched:
		if m.fetching = false; msg.version == m.version {
			m.details = &msg.details
			m.guard.restart(m.now())
			m.fill()
		}
	case previewed:
		if m.busy, m.message = false, (line{}); msg.version == m.version {
			m.preview, m.pane.top = &msg, 0
			m.fill()
		}
	case needsTerminal:
		return tea.Exec(m.backend.approveOnTerminal(msg.approval), func(err error) tea.Msg { return afterTerminal(msg.id, err) })
	case finished:
		m.busy, m.message = false, msg.message
		m.guard.restart(m.now())
		return m.reload()
	}
	return nil
}

func (m *model) lose(err error) {
	if m.offline = err.Error(); errors.Is(err, client.ErrNotRunning) {
		m.offline = "The daemon is not running. The next command or answer starts it."
	}
}

func (m *model) reload() tea.Cmd {
	if m.stale = m.loading; m.loading {
		return nil
	}
	m.loading = true
	tabs := slices.Compact([]tab{heldTab, m.tab})
	return func() tea.Msg {
		result := listed{ops: map[tab][]api.Operation{}}
		for _, of := range tabs {
			if result.ops[of], result.err = m.backend.list(of); result.err != nil {
				break
			}
		}
		return result
	}
}

func (m *model) take(msg listed) tea.Cmd {
	if m.loading = false; msg.err != nil {
		m.lose(msg.err)
	} else {
		if m.offline != "" && m.details != nil && m.details.err != nil {
			m.details = nil
		}
		m.offline = ""
		for of, ops := range msg.ops {
			m.lists[of].replace(ops)
		}
	}
	if m.stale {
		return m.after(100*time.Millisecond, changed{})
	}
	return nil
}

// follow makes the pane show the operation under the cursor. It fetches one at a time, however fast the cursor moves.
func (m *model) follow() tea.Cmd {
	var op api.Operation
	if l := m.lists[m.tab]; len(l.ops) > 0 {
		op = l.ops[l.cursor]
	}
	if !reflect.DeepEqual(op, m.shown) {
		if op.ID != m.shown.ID {
			m.pane.top = 0
		}
		m.shown, m.details, m.preview = op, nil, nil
		m.version++
		m.fill()
	}
	if op.ID == "" || m.details != nil || m.fetching {
		return nil
	}
	m.fetching = true
	version := m.version
	return func() tea.Msg { return fetched{version, m.backend.details(op)} }
}

func (m *model) fill() {
	switch {
	case m.help:
		m.pane.set(helpLines)
	case m.shown.ID == "":
		m.pane.set(nil)
	case m.preview != nil:
		m.pane.set(m.previewLines())
	default:
		m.pane.set(m.operationLines())
	}
}
