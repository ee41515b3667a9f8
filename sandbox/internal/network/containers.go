package network

import (
	"time"

	"clawrun/sandbox/reach"
)

// answerLasts is how long an engine's word that it publishes a port is trusted, so that a burst of connections asks once.
const answerLasts = time.Second

// containerPort is a port of the host's that a container was found to publish.
type containerPort struct {
	confirmed time.Time
	// listened is false if the engine forwards the port by packet filter alone.
	listened bool
}

func asksEngine(rules reach.Network, port uint16) bool {
	return rules.Published != nil && rules.Mode != reach.None && !grantsPort(rules, port)
}

// ofContainer reports whether a port that no other rule admits is a container's. The engine
// may be slow, so it is asked without the lock.
func (p *ports) ofContainer(rules reach.Network, port uint16) bool {
	if !asksEngine(rules, port) {
		return false
	}
	p.mu.Lock()
	recent := time.Since(p.containers[port].confirmed) < answerLasts
	p.mu.Unlock()
	if recent {
		return true
	}
	published := rules.Published(port)
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.containers, port); published {
		p.containers[port] = containerPort{time.Now(), p.listeners(&p.host)[port] != nil}
	}
	return published
}

// connectingToContainer proxies a container's port into the task, unless the task has its own listener.
func (p *ports) connectingToContainer(rules reach.Network, port uint16) bool {
	if !asksEngine(rules, port) || p.network.Listens(port) || !p.ofContainer(rules, port) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.containers[port].listened && p.listeners(&p.host)[port] == nil {
		return false // The container has stopped since the engine answered.
	}
	if p.task.proxies[port] == nil {
		p.startProxy(port, &p.task, &p.host)
	}
	return true
}

// keepsContainer reports whether a container's port still needs its proxy. Without a listener on the host nothing
// shows when the container stops, so that proxy lasts only a little longer than the engine's answer.
func (p *ports) keepsContainer(rules reach.Network, port uint16, listened bool) bool {
	known, found := p.containers[port]
	return found && asksEngine(rules, port) && (listened || !known.listened && time.Since(known.confirmed) < 3*answerLasts)
}
