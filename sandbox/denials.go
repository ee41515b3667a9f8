package sandbox

import (
	"bytes"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/limits"
	"clawrun/sandbox/reach"
)

// attempts is what a command tried to connect to, latest last.
type attempts struct {
	lease   *Lease
	mu      sync.Mutex
	list    []reach.Denial // The denials of unix sockets in this list are yet to be checked.
	dialled []dial
	sockets map[string]time.Time // These granted sockets were last connected to at these times.
	// A port that the kernel picked is a test's or a helper's, and no server's.
	chosen    map[uint16]bool
	listening map[uint16]time.Time
}

func (a *attempts) note(denial reach.Denial) {
	const most = 32
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list = append(slices.DeleteFunc(a.list[max(0, len(a.list)-most):], func(earlier reach.Denial) bool { return earlier == denial }), denial)
}

// ConnectingTCP implements supervisor.Sockets.
func (a *attempts) ConnectingTCP(target netip.AddrPort) {
	if denial := a.lease.task.network.Connecting(target); denial != nil {
		a.note(*denial)
		return
	}
	a.noteDial(netip.AddrPortFrom(target.Addr().Unmap().WithZone(""), target.Port()))
}

// The C library tries these on its own, and does well without them.
var optionalSockets = []string{"/nscd/", "/dev/log", "/systemd/userdb/", "/systemd/journal/", "/systemd/resolve/", "/avahi-daemon/", "/sss/pipes/", "/nvidia-persistenced/", "/nvidia-fabricmanager/"}

// ConnectingUnix implements supervisor.Sockets.
func (a *attempts) ConnectingUnix(name string) {
	if abstract, is := strings.CutPrefix(name, "@"); is {
		a.note(reach.Denial{Kind: reach.DeniedAbstract, Target: abstract})
	} else if a.lease.grantsSocket(name) {
		a.noteSocket(path.Clean(name))
	} else if !slices.ContainsFunc(optionalSockets, func(part string) bool { return strings.Contains(name, part) }) {
		a.note(reach.Denial{Kind: reach.DeniedSocket, Target: path.Clean(name)})
	}
}

func (s *Lease) grantsSocket(name string) bool {
	return len(s.spec.Files.Sockets) > 0 && name != command.BrokerPath && s.view.HasSocket(safefs.Resolve(name, safefs.FileType).Path)
}

// ListeningTCP implements supervisor.Sockets.
func (a *attempts) ListeningTCP(port uint16) {
	a.lease.task.network.Listening(port)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.chosen[port] {
		a.listening[port] = time.Now()
	}
}

// Binding implements supervisor.Sockets.
func (a *attempts) Binding(port uint16) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.chosen == nil {
		a.chosen, a.listening = map[uint16]bool{}, map[uint16]time.Time{}
	}
	a.chosen[port] = true
}

// Refused reports whether a connection of the command may have been refused. It costs far less than Denials.
func (p *Process) Refused() bool {
	p.attempts.mu.Lock()
	tried := len(p.attempts.list)
	p.attempts.mu.Unlock()
	return tried > 0 || len(p.lease.task.network.DenialsSince(p.started)) > 0
}

// Denials returns the rules that the ended command ran into, the likeliest cause of a failure last.
func (p *Process) Denials() []reach.Denial {
	p.attempts.mu.Lock()
	tried := slices.Clone(p.attempts.list)
	p.attempts.mu.Unlock()
	hostSockets := sync.OnceValue(func() []byte {
		table, _ := os.ReadFile("/proc/self/net/unix")
		return table
	})
	// What the host does not offer would have failed in a plain shell too.
	denials := append(p.lease.task.network.DenialsSince(p.started), slices.DeleteFunc(tried, func(denial reach.Denial) bool {
		switch denial.Kind {
		case reach.DeniedAbstract:
			return !bytes.Contains(hostSockets(), []byte(" @"+denial.Target))
		case reach.DeniedSocket:
			socket := safefs.Resolve(denial.Target, safefs.FileType).Path
			return safefs.FileType(socket) != unix.S_IFSOCK || p.lease.view.HasSocket(socket) ||
				safefs.WithinAny(socket, p.lease.spec.Files.Roots) && !bytes.Contains(hostSockets(), []byte(path.Base(socket)+"\n"))
		default:
			return false
		}
	})...)
	wanted := p.lease.spec.Limits
	if p.lease.group.Hit(limits.Processes) {
		denials = append(denials, reach.Denial{Kind: reach.DeniedProcesses, Target: strconv.Itoa(wanted.Processes)})
	}
	if p.lease.group.Hit(limits.Memory) {
		denials = append(denials, reach.Denial{Kind: reach.DeniedMemory, Target: strconv.FormatInt(wanted.Memory, 10)})
	}
	return denials
}

// OverDisk reports whether the ended command wrote more than its limit, for which it may have been killed.
func (p *Process) OverDisk() bool { return p.overDisk.Load() }
