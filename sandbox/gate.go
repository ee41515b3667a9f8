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

// passGates has a connect to a gated service wait for Work.Connecting. Without that function, no TCP connection passes a gate.
// While any service is opened, each TCP connection gets a ticket, since only its first bytes tell where it leads.
func (p *Process) passGates(call *supervisor.Call) error {
	if call.Number != unix.SYS_CONNECT || p.work.Connecting == nil && p.work.Opening == nil {
		return nil
	}
	rules := p.lease.task.networkRules()
	gated, opened := len(rules.Gated) > 0 && p.work.Connecting != nil, len(rules.Opened) > 0
	if !gated && !opened {
		return nil
	} else if written := call.SocketFile(); written != "" && gated {
		return p.passSocketGate(call, written, rules.Gated)
	}
	target, cookie, isTCP := call.TCPTarget()
	if !isTCP {
		return nil
	}
	var ticket network.Ticket
	if gated {
		var err error
		if ticket, err = p.passTCPGates(target); err != nil {
			return err
		}
	}
	if ticket.Opening = p.work.Opening; opened || ticket.Gates != nil {
		p.lease.task.network.Issue(cookie, ticket)
	}
	return nil
}

func (p *Process) passTCPGates(target netip.AddrPort) (network.Ticket, error) {
	gates := p.lease.task.network.GatesOn(target)
	if gates == nil {
		return network.Ticket{}, nil
	}
	var asked []reach.Service
	var watchers []func(reach.Traffic)
	for _, gate := range gates {
		if slices.Contains(asked, gate.Service) {
			continue
		}
		traffic, err := p.work.Connecting(net.JoinHostPort(gate.Host, strconv.Itoa(int(gate.Port))))
		if err != nil {
			return network.Ticket{}, err
		}
		asked, watchers = append(asked, gate.Service), append(watchers, traffic)
	}
	return network.Ticket{Gates: gates, Traffic: func(event reach.Traffic) {
		for _, traffic := range watchers {
			traffic(event)
		}
	}}, nil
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
