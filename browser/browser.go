package browser

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/browser/call"
	"clawrun/browser/internal/cdp"
	"clawrun/browser/internal/driver"
	"clawrun/browser/internal/hostprocs"
	"clawrun/browser/internal/relay"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
)

// Browser is a browser that has been started. It is safe for concurrent use.
type Browser struct {
	config  Config
	lease   *sandbox.Lease
	process *sandbox.Process
	conn    *cdp.Conn
	main    hostprocs.Process
	driver  *driver.Driver
	exit    command.Exit
	gone    chan struct{}

	// releasing is held to use the lease's namespace, and to let go of it.
	releasing sync.RWMutex
	undo      []func()

	mu    sync.Mutex
	said  []byte
	notes []string
}

func (b *Browser) release() {
	b.releasing.Lock()
	defer b.releasing.Unlock()
	for _, undo := range slices.Backward(b.undo) {
		undo()
	}
	b.undo = nil
}

func (b *Browser) dial() (net.Conn, error) {
	b.releasing.RLock()
	defer b.releasing.RUnlock()
	if b.undo == nil {
		return nil, cdp.ErrClosed
	}
	return b.lease.Dial(b.config.Port)
}

// Gone is closed once the browser has ended, for whatever reason, and its task has been removed.
func (b *Browser) Gone() <-chan struct{} { return b.gone }

// Process returns the browser's process in the sandbox.
func (b *Browser) Process() *sandbox.Process { return b.process }

func (b *Browser) note(format string, args ...any) {
	const most = 10
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes = append(b.notes[max(0, len(b.notes)+1-most):], fmt.Sprintf(format, args...))
}

// State describes the browser, with what has happened since the last call.
func (b *Browser) State() call.State {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer func() { b.notes = nil }()
	return call.State{
		Running: true, PID: b.main.PID, Cmdline: b.main.Cmdline, ProfileDir: b.config.ProfileDir, DownloadsDir: b.config.DownloadsDir,
		Port: b.config.Port, CDPURL: "http://" + relay.Address(b.config.Port), Headless: b.config.Headless, Task: b.lease.Task().Status().ID, Notes: b.notes,
	}
}

// Close ends the browser's task, and returns its main process and the user's own browsers, as they are afterwards.
func (b *Browser) Close() (closed call.Process, users []call.Process) {
	const grace = 10 * time.Second // The browser needs this time to write its profile.
	before := hostprocs.List().Browsers()
	go b.conn.Post("", "Browser.close", nil) // A frozen browser does not read, so the write could block.
	select {
	case <-b.gone:
	case <-time.After(grace):
		b.process.Signal(unix.SIGKILL)
		<-b.gone
	}
	view := func(p hostprocs.Process) call.Process {
		return call.Process{PID: p.PID, Cmdline: p.Cmdline, Running: p.Running()}
	}
	for _, own := range before {
		users = append(users, view(own))
	}
	return view(b.main), users
}
