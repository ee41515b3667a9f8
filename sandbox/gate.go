package sandbox

import (
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/network"
	"clawrun/sandbox/internal/procs"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/reach"
)

// passGates has a connect to a gated service wait for Work.Connecting. Without that function, no TCP connection gets a ticket.
func (p *Process) passGates(call *supervisor.Call) error {
	if call.Number != unix.SYS_CONNECT || p.work.Connecting == nil {
		return nil
	}
	gated := p.lease.task.networkRules().Gated
	if len(gated) == 0 {
		return nil
	} else if written := call.SocketFile(); written != "" {
		return p.passSocketGate(call, written, gated)
	} else if target, cookie, isTCP := call.TCPTarget(); isTCP {
		return p.passTCPGates(target, cookie)
	}
	return nil
}

func (p *Process) passTCPGates(target netip.AddrPort, cookie uint64) error {
	gates := p.lease.task.network.GatesOn(target)
	if gates == nil {
		return nil
	}
	var asked []reach.Service
	var watchers []func(reach.Traffic)
	for _, gate := range gates {
		if slices.Contains(asked, gate.Service) {
			continue
		}
		traffic, err := p.work.Connecting(net.JoinHostPort(gate.Host, strconv.Itoa(int(gate.Port))))
		if err != nil {
			return err
		}
		asked, watchers = append(asked, gate.Service), append(watchers, traffic)
	}
	p.lease.task.network.Issue(cookie, network.Ticket{Gates: gates, Traffic: func(event reach.Traffic) {
		for _, traffic := range watchers {
			traffic(event)
		}
	}})
	return nil
}

func (p *Process) passSocketGate(call *supervisor.Call, written string, gated []reach.Gate) error {
	// The name is resolved in the view first, where the command may have made a symlink of its own.
	place, _ := p.root.Resolve(call, "cwd", written, true) // The kernel reports a name that leads nowhere.
	if place.Type() != unix.S_IFSOCK || !p.lease.grantsSocket(place.Path) {
		return nil
	}
	for _, name := range []string{place.Path, safefs.Resolve(place.Path, safefs.FileType).Path} {
		if !gatesSocket(gated, name) {
			continue
		}
		traffic, err := p.work.Connecting(name)
		if err == nil {
			traffic(reach.Sent) // A socket is not relayed, so it must count as always in use.
		}
		return err
	}
	return nil
}

func gatesSocket(gates []reach.Gate, name string) bool {
	return slices.ContainsFunc(gates, func(gate reach.Gate) bool { return gate.Socket == path.Base(name) })
}

// EndUngated ends the connections that commands made to a service before it got a gate. Call it once their networks list the new gates.
func (r *Runtime) EndUngated(added []reach.Gate) {
	for _, task := range r.connectedTasks() {
		gates := slices.DeleteFunc(slices.Clone(task.networkRules().Gated), func(gate reach.Gate) bool { return !slices.Contains(added, gate) })
		if len(gates) > 0 {
			task.network.EndUngated(gates)
			procs.Disconnect(int(task.pid.Load()), func(server string) bool { return gatesSocket(gates, server) })
		}
	}
}
