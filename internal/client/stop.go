package client

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
)

// Stop ends the daemon, and waits until it is gone. It sends a signal, not a
// message, so that it works on a daemon of any release.
func (c Client) Stop() error {
	socket, err := c.connect()
	if err != nil {
		return err
	}
	pidfd, err := openPeer(socket)
	if ipc.CloseAll([]int{socket}); err == nil {
		defer ipc.CloseAll([]int{pidfd})
		err = unix.PidfdSendSignal(pidfd, unix.SIGTERM, nil, 0)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot signal clawrund (%w); run `clawrun stop` as the user who started it, outside any container", err)
	}
	_, err = waitFor(readable(pidfd))
	return err
}

// openPeer returns a pidfd of the process at the other end, or ESRCH if that has hung up.
func openPeer(socket int) (int, error) {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return -1, err
	} else if peer.Pid <= 1 {
		return -1, errors.New("it is in another PID namespace")
	}
	pidfd, err := unix.PidfdOpen(int(peer.Pid), 0)
	if err != nil {
		return -1, err
	}
	// An open connection shows that the process still lives, and so that its PID has not been reused.
	if _, _, err := unix.Recvfrom(socket, make([]byte, 1), unix.MSG_DONTWAIT|unix.MSG_PEEK); !errors.Is(err, unix.EAGAIN) {
		ipc.CloseAll([]int{pidfd})
		return -1, unix.ESRCH
	}
	return pidfd, nil
}
