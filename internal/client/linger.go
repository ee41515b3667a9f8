package client

import (
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// lingerName is the program name of the process that stays behind to relay a job's output.
const lingerName = "clawrun-relay"

// output is a relay that a background job still writes to.
type output struct{ source, destination int }

// linger leaves a process behind to go on relaying. It ends with the job's last descriptor.
func linger(outputs []output) error {
	self, err := os.Executable()
	if err != nil || len(outputs) == 0 {
		return err
	}
	// Like a background job of a plain shell, it must hold no pipe that it does not write to.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	relay := &exec.Cmd{Path: self, Args: []string{lingerName, strconv.Itoa(len(outputs))}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	for _, o := range outputs {
		for _, fd := range []int{o.source, o.destination} {
			own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return err
			}
			relay.ExtraFiles = append(relay.ExtraFiles, os.NewFile(uintptr(own), "relay"))
		}
	}
	return relay.Start()
}

// RunLingering does not return if this process was left behind by linger.
func RunLingering() {
	if os.Args[0] != lingerName || len(os.Args) != 2 {
		return
	}
	count, _ := strconv.Atoi(os.Args[1])
	var relays sync.WaitGroup
	for i := range count {
		relays.Go(func() {
			source, destination := 3+2*i, 4+2*i
			_, _ = drain(destination, source, never, func([]byte) {}) // After a failure, the job's next write fails too.
			_, _ = unix.Close(source), unix.Close(destination)
		})
	}
	relays.Wait()
	os.Exit(0)
}
