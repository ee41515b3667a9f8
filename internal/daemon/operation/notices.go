package operation

import (
	"slices"
	"sync"
	"sync/atomic"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
)

// notices routes the lines that clawrun has to say about one command. They go to its client
// while it runs, into the final reply while it finishes, and to the mailbox once the client has gone.
type notices struct {
	notify func(lines []string, op *api.Operation)
	// leave puts a line in the mailbox of the command's workspace.
	leave     func(line string)
	told      sync.Map
	toldCount atomic.Int32

	mu                  sync.Mutex
	finishing, detached bool
	last, holds         []string
	// keeps is set for a whole agent, whose model reads the lines at its next hook or command. With fullScreen, its user reads them once it has ended.
	keeps, fullScreen bool
	forModel, forUser []string
}

func (n *notices) tell(lines ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, line := range lines {
		switch {
		case n.detached:
			n.leave(line)
		case n.finishing:
			n.last = append(n.last, line)
		case n.fullScreen:
			n.forModel, n.forUser = withLatest(n.forModel, line), withLatest(n.forUser, line)
		default:
			if n.notify([]string{line}, nil); n.keeps {
				n.forModel = withLatest(n.forModel, line)
			}
		}
	}
}

// withLatest adds a line to the last few, each of which is kept once.
func withLatest(lines []string, line string) []string {
	const most = 10
	lines = slices.DeleteFunc(lines, func(known string) bool { return known == line })
	return append(lines[max(0, len(lines)+1-most):], line)
}

// takeForModel returns the lines that an agent's model has not read. It is told again if it tries the same again.
func (n *notices) takeForModel() (lines []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	lines, n.forModel = n.forModel, nil
	n.told.Clear()
	n.toldCount.Store(0)
	return lines
}

// tellOnce is like tell, but drops repeats, since a program may retry a refused call many times.
func (n *notices) tellOnce(line string) {
	const most = 10
	if _, told := n.told.LoadOrStore(line, true); !told && n.toldCount.Add(1) <= most {
		n.tell(line)
	}
}

// attempt runs an optional step, and reports a panic in it without failing the command's operation.
func (n *notices) attempt(step func()) {
	err := panics.Catch(func() error {
		step()
		return nil
	})
	if err != nil {
		n.tell(err.Error())
	}
}

// finish starts the final reply with these lines, and keeps later ones for it.
func (n *notices) finish(lines []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.finishing, n.last = true, slices.Concat(n.forUser, lines)
}

func (n *notices) final() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.last
}

func (n *notices) detach() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.detached = true
}

func (n *notices) isDetached() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.detached
}

// mailbox keeps the last few lines that had no client to go to, for each workspace's next command.
type mailbox struct {
	mu    sync.Mutex
	lines map[string][]string
}

func (m *mailbox) leave(workspace, line string) {
	const most = 10
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lines == nil {
		m.lines = map[string][]string{}
	}
	m.lines[workspace] = append(m.lines[workspace][max(0, len(m.lines[workspace])+1-most):], line)
}

func (m *mailbox) take(workspace string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer delete(m.lines, workspace)
	return m.lines[workspace]
}
