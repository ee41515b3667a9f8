package host

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
)

const sshHelper, keyHelper = "clawrun-tunnel", "clawrun-keys"

var helpers = map[api.GrantKind]string{api.BrokeredSSH: sshHelper, api.BrokeredKeys: keyHelper}

// startHelper leaves a process behind to run ssh or to fetch keys, since a tunnel or a job outlasts the client. The daemon
// cannot do either itself: those programs need the user's environment, and fail in the daemon's user namespace.
func startHelper(name string, socket int) {
	daemon := os.NewFile(uintptr(socket), "daemon")
	defer func() { _ = daemon.Close() }() // If the helper does not start, the daemon sees the socket close.
	self, _ := os.Executable()
	helper := &exec.Cmd{Path: filepath.Join(filepath.Dir(self), "clawrun"), Args: []string{name}, Dir: "/", Stdin: daemon, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if helper.Start() == nil {
		go func() { _ = helper.Wait() }()
	}
}

// RunHelper does not return if this process was started as the helper. The helper ends when the daemon hangs up.
func RunHelper() {
	if os.Args[0] != sshHelper && os.Args[0] != keyHelper {
		return
	}
	// The caller's other descriptors are not kept, since they may be pipes on which someone waits for EOF.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	if os.Args[0] == keyHelper {
		serveKeys()
		os.Exit(0)
	}
	var running sync.WaitGroup
	for daemon := ipc.NewConn[struct{}, api.SSHOrder](0); ; {
		order, fds, err := daemon.Receive()
		if err != nil || len(fds) != 2 {
			running.Wait()
			os.Exit(0)
		}
		running.Go(func() { runSSH(order, os.NewFile(uintptr(fds[0]), "stdio"), os.NewFile(uintptr(fds[1]), "stderr")) })
	}
}

// serveKeys tells the daemon that it has started, and then answers its calls.
func serveKeys() {
	daemon := ipc.NewConn[struct{}, api.BrokeredCall](0)
	_ = daemon.Send(struct{}{}) // If the daemon is gone, Receive fails too.
	for {
		call, fds, err := daemon.Receive()
		if err != nil {
			return
		}
		go Do(&call, fds)
	}
}

func runSSH(order api.SSHOrder, stdio, stderr *os.File) {
	ssh := brokeredCall{&api.BrokeredCall{Untrusted: order.Untrusted}}.shell("exec ssh", order.Args...)
	ssh.Dir, ssh.Stdin, ssh.Stdout, ssh.Stderr = order.Dir, stdio, stdio, stderr
	if err := ssh.Start(); err != nil {
		_, _ = stderr.WriteString(err.Error())
	} else {
		go func() {
			awaitHangUp(stderr)
			_ = ssh.Process.Signal(syscall.SIGTERM)
		}()
		_ = ssh.Wait()
	}
	// Closing is not enough, since an ssh control master in the background may still have the sockets open.
	for _, socket := range []*os.File{stdio, stderr} {
		_, _ = unix.Shutdown(int(socket.Fd()), unix.SHUT_RDWR), socket.Close()
	}
}

// awaitHangUp polls, since ssh makes the socket non-blocking.
func awaitHangUp(socket *os.File) {
	raw, _ := socket.SyscallConn() // This fails only for a nil file.
	_ = raw.Control(func(fd uintptr) {
		for err := io.EOF; err != nil; {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, -1)
		}
	})
}
