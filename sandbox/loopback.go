package sandbox

import (
	"net"
	"strconv"

	"clawrun/sandbox/internal/thread"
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
func (r *Runtime) Published() map[string][]uint16 {
	r.mu.Lock()
	defer r.mu.Unlock()
	ports := map[string][]uint16{}
	for key, task := range r.tasks {
		// The caller may be an unpublished task's rules function, which runs with that task's ports locked.
		if task.connected.Load() && !task.network.Unpublished {
			ports[key.workspace] = append(ports[key.workspace], task.network.Published()...)
		}
	}
	return ports
}
