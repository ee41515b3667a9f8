package protocol

import (
	"errors"
	"syscall"
	"testing"

	"clawrun/internal/base/ipc"
)

func TestInitsErrnoReachesTheDaemon(t *testing.T) {
	ends, err := ipc.Pair()
	if err != nil {
		t.Fatal(err)
	}
	task, daemon := ipc.NewConn[Ready, Setup](ends[0]), ipc.NewConn[Setup, Ready](ends[1])
	defer task.Close()
	defer daemon.Close()
	if err := task.Send(Ready{Error: "no namespace", Errno: int(syscall.ENOSPC)}); err != nil {
		t.Fatal(err)
	}
	ready, _, err := daemon.Receive()
	if err != nil || !errors.Is(ready.Err(), syscall.ENOSPC) || ready.Err().Error() != "no namespace" {
		t.Errorf("the daemon got %+v, %v", ready, err)
	}
}
