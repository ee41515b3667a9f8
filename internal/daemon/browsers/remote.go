package browsers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawrun/browser"
	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/config/session"
)

// remote is the connection to another machine, whose own clawrun manages the browser there.
type remote struct {
	name, dir string
	untrusted []string
	helper    *ipc.Conn[api.SSHOrder, struct{}]
	tunnel    *browser.Tunnel
	farPort   uint16
	release   func()
}

// A shell that ssh starts has often not read the start-up files that add these directories to PATH.
const serveLine = `sh -c 'PATH=$PATH:$HOME/.local/bin:/usr/local/bin; exec clawrun browser serve'`

func (m *Manager) reach(v Visit) (*remote, error) {
	m.mu.Lock()
	known := m.remotes[v.Call.Host]
	m.mu.Unlock()
	if known != nil {
		return known, nil
	}
	ends, err := ipc.Pair()
	if err = errors.Join(err, os.MkdirAll(m.Dir, 0o700)); err != nil {
		return nil, err
	}
	v.BrokeredCall(&api.BrokeredCall{Kind: api.BrokeredSSH}, ends[1:])
	ipc.CloseAll(ends[1:])
	return &remote{name: v.Call.Host, dir: m.Dir, untrusted: v.Plan.Sandbox.Files.Roots, helper: ipc.NewConn[api.SSHOrder, struct{}](ends[0])}, nil
}

func socketPair() (own *net.UnixConn, other int, err error) {
	ends, err := ipc.Pair()
	if err != nil {
		return nil, -1, err
	}
	file := os.NewFile(uintptr(ends[0]), "ssh")
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if err != nil {
		ipc.CloseAll(ends[1:])
		return nil, -1, err
	}
	return conn.(*net.UnixConn), ends[1], nil
}

// ssh runs the user's own ssh until it ends or ctx does, and returns its output and the end of its stderr.
func (r *remote) ssh(ctx context.Context, input []byte, options []string, line ...string) (output []byte, said string) {
	host, _ := api.ParseHost(r.name)
	args := append([]string{"-Tax", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3"}, options...)
	if host.Port != "" {
		args = append(args, "-p", host.Port)
	}
	var own [2]*net.UnixConn
	var others []int
	for i := range own {
		conn, other, err := socketPair()
		if err != nil {
			ipc.CloseAll(others)
			return nil, err.Error()
		}
		own[i], others = conn, append(others, other)
		defer func() { _ = conn.Close() }()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	}
	err := r.helper.Send(api.SSHOrder{Args: slices.Concat(args, []string{strings.TrimPrefix(host.User+"@"+host.Name, "@")}, line), Dir: r.dir, Untrusted: r.untrusted}, others...)
	if ipc.CloseAll(others); err != nil {
		return nil, "the process that runs it has ended, or the command that asked has"
	}
	words := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(own[1], 1<<20))
		words <- text
	}()
	_, _ = own[0].Write(input) // A failure shows in ssh's output.
	_ = own[0].CloseWrite()
	output, _ = io.ReadAll(io.LimitReader(own[0], 64<<20))
	return output, string(lastLine(<-words))
}

func lastLine(text []byte) []byte {
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

func (r *remote) ask(ctx context.Context, relay api.Relay) (call.Answer, error) {
	relay.Call.Host, relay.Network.HostPorts, relay.Network.AllHostPorts = "", nil, false
	line, err := json.Marshal(relay)
	if err != nil {
		return call.Answer{}, err
	}
	output, said := r.ssh(ctx, line, []string{"-o", "ClearAllForwardings=yes"}, serveLine)
	var reply api.Relayed
	switch err := json.Unmarshal(lastLine(output), &reply); {
	case err != nil, reply.Failure == nil && (reply.State == nil || relay.Call.Verb.IsTool() && reply.Result == nil):
		return call.Answer{}, fmt.Errorf("cannot reach clawrun on %[1]s (%[2]s); check that ssh logs in there with no question, and that clawrun is installed there", r.name, cmp.Or(said, "no answer"))
	case reply.Failure != nil:
		reply.Failure.Message, reply.Failure.Host = "on "+r.name+", "+reply.Failure.Message, r.name
		return call.Answer{}, reply.Failure
	case reply.Result != nil:
		reply.Result.Image = reply.Image
	}
	reply.State.Host = r.name
	return reply.Answer, nil
}

func (r *remote) socket() string { return "tunnel-" + session.Key(r.name) + ".sock" }

func (r *remote) takePort(port uint16) (err error) {
	if r.tunnel == nil {
		r.tunnel, err = browser.NewTunnel(port, filepath.Join(r.dir, r.socket()))
	}
	return err
}

// connect points the tunnel at the remote browser's port, and updates state to describe the tunnel.
func (r *remote) connect(state *call.State) {
	const patience = 20 * time.Second
	if r.farPort != state.Port || !r.tunnel.Answers(0) {
		r.farPort = state.Port
		forward := fmt.Sprintf("./%s:127.0.0.1:%d", r.socket(), state.Port)
		r.tunnel.Keep(func(ctx context.Context) string {
			_, said := r.ssh(ctx, nil, []string{"-N", "-o", "ControlPath=none", "-o", "StreamLocalBindUnlink=yes", "-L", forward})
			return said
		})
	}
	state.Port, state.CDPURL, state.Tunnel = r.tunnel.Port, fmt.Sprintf("http://127.0.0.1:%d", r.tunnel.Port), "open"
	answers, drops := r.tunnel.Answers(patience), r.tunnel.Drops()
	if state.Notes = append(state.Notes, drops...); !answers {
		state.Tunnel, state.Notes = "down", append(state.Notes, "the tunnel is down, and is tried again and again; check AllowTcpForwarding in the sshd_config of "+r.name)
	} else if len(drops) > 0 {
		state.Notes = append(state.Notes, "re-opened the tunnel; the browser on "+r.name+" was left as it was")
	}
}

func (m *Manager) doElsewhere(ctx context.Context, v Visit) (call.Answer, error) {
	m.far.Lock()
	defer m.far.Unlock()
	r, err := m.reach(v)
	if err != nil {
		return call.Answer{}, err
	}
	if verb := v.Call.Verb; verb != call.Status && verb != call.Close && verb != call.Clean && r.tunnel == nil {
		err, v.Call.Port = r.takePort(v.port()), v.port()
	}
	var answer call.Answer
	if err == nil {
		answer, err = r.ask(ctx, api.Relay{Call: v.Call, Network: v.Network(), MayDownload: v.MayDownload})
	}
	if err == nil && answer.State.Running {
		if r.tunnel != nil && v.Call.Verb == call.Restart && v.Call.Port != 0 && v.Call.Port != r.tunnel.Port {
			m.forget(r, false)
		}
		if err = r.takePort(answer.State.Port); err == nil {
			r.connect(answer.State)
			m.keep(r)
		}
	}
	if r.release == nil || err == nil && !answer.State.Running {
		m.forget(r, true)
	}
	return answer, err
}

// keep stops the daemon from exiting while the tunnel is open, and closes the remote browser when the daemon is stopped.
func (m *Manager) keep(r *remote) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.remotes == nil {
		m.remotes = map[string]*remote{}
	}
	if m.remotes[r.name] = r; r.release != nil {
		return
	}
	stopping, done := m.Hold()
	spare := context.AfterFunc(stopping, func() {
		m.far.Lock()
		defer m.far.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		_, _ = r.ask(ctx, api.Relay{Call: call.Request{Verb: call.Close}}) // If the machine is unreachable, its browser stays until a later `close --host`.
		m.forget(r, true)
	})
	r.release = func() { spare(); done() }
}

// forget closes the tunnel and, if wholly is set, the connection to that machine.
func (m *Manager) forget(r *remote, wholly bool) {
	m.mu.Lock()
	delete(m.remotes, r.name)
	m.mu.Unlock()
	if r.tunnel != nil {
		r.tunnel.Close()
		r.tunnel, r.farPort = nil, 0
	}
	if !wholly {
		return
	}
	if r.helper.Close(); r.release != nil {
		r.release()
		r.release = nil
	}
}
