package fakemodel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Address is where an agent under Drive finds the model.
const Address = "127.0.0.1:8479"

const helperName = "clawrun-scripted-model"

// Drive runs an agent in a network namespace that holds the model and nothing else, so that
// whatever its settings say, it reaches no provider. env adds to this process's variables.
func Drive(ctx context.Context, calls []Call, dir string, argv, env []string) (output string, err error) {
	script, err := json.Marshal(calls)
	if err != nil {
		return "", err
	}
	var said []byte
	for _, flags := range []uintptr{unix.CLONE_NEWNET, unix.CLONE_NEWNET | unix.CLONE_NEWUSER} {
		helper := exec.CommandContext(ctx, "/proc/self/exe")
		helper.Args, helper.Dir, helper.Env = append([]string{helperName, string(script)}, argv...), dir, append(os.Environ(), env...)
		helper.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags}
		if flags&unix.CLONE_NEWUSER != 0 {
			helper.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
			helper.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
			helper.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
		}
		helper.WaitDelay = time.Second
		if said, err = helper.CombinedOutput(); !errors.Is(err, unix.EPERM) {
			break
		}
	}
	return string(said), err
}

// RunHelper does not return in the process that Drive starts.
func RunHelper() {
	if os.Args[0] != helperName {
		return
	}
	if err := serveAndRun(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveAndRun(script string, argv []string) error {
	model := &Model{}
	if err := errors.Join(json.Unmarshal([]byte(script), &model.Calls), raiseLoopback()); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", Address)
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(listener, model) }()
	runtime.LockOSThread() // Capabilities and the parent-death signal belong to a thread.
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	agent := exec.Command(argv[0], argv[1:]...)
	agent.Stdout, agent.Stderr, agent.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: unix.SIGTERM}
	return agent.Run()
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
