package sandbox

import (
	"maps"
	"net"
	"slices"
	"strconv"

	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/reach"
)

func loopback(port uint16) string { return "127.0.0.1:" + strconv.Itoa(int(port)) }

// Dial connects to a TCP port on the task's own loopback.
func (s *Lease) Dial(port uint16) (conn net.Conn, err error) {
	err = thread.InNetwork(s.task.network.Namespace, func() error {
		conn, err = net.Dial("tcp", loopback(port))
		return err
	})
	return conn, err
}

// Listen serves a TCP port on the task's own loopback.
func (s *Lease) Listen(port uint16) (listener net.Listener, err error) {
	err = thread.InNetwork(s.task.network.Namespace, func() error {
		listener, err = net.Listen("tcp", loopback(port))
		return err
	})
	return listener, err
}

// Published returns, by workspace, the ports that commands have opened and that are on the host's loopback.
// It leaves out those of tasks that are Apart.
func (r *Runtime) Published() map[string][]uint16 {
	ports := map[string][]uint16{}
	for _, task := range r.connectedTasks() {
		if task.key.apart == "" {
			ports[task.key.workspace] = append(ports[task.key.workspace], task.network.Published()...)
		}
	}
	return ports
}

func (r *Runtime) connectedTasks() []*Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(r.tasks)), func(task *Task) bool { return !task.connected.Load() })
}

// networkRules returns the latest command's rules. A task that is Apart also reaches the servers of its
// workspace's commands, and its own ports are open only to a rule that names them.
func (t *Task) networkRules() reach.Network {
	rules := (*t.rules.Load())()
	if t.key.apart == "" && !rules.AllHostPorts {
		return rules
	}
	for _, other := range t.runtime.connectedTasks() {
		if other.key.apart != "" {
			rules.ExceptPorts = slices.Concat(rules.ExceptPorts, other.network.Published())
		} else if t.key.apart != "" && other.key.name() == t.key.name() {
			rules.HostPorts = slices.Concat(rules.HostPorts, other.network.Published())
		}
	}
	return rules
}
