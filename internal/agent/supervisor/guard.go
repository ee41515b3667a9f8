package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/agent/headless"
	"clawrun/internal/api"
	"clawrun/internal/client"
)

// The guard is the process between a supervisor and its agent. A parent-death signal would reach only the
// agent's first process, so the guard adopts all the others, and ends them with the turn or with the supervisor.
const (
	guardName = "clawrun-guard"
	// lifeline is the guard's end of a pipe. A byte asks it to end the agent, and the end of the pipe means that the supervisor has died.
	lifeline = 3
	// grace is how long an agent has between SIGTERM and SIGKILL.
	grace = 2 * time.Second
)

// RunHelper serves as a guard and exits, if this process was started as one. Its arguments are the scratch directory and the agent's command.
func RunHelper() {
	if os.Args[0] == guardName && len(os.Args) > 2 {
		os.Exit(guard(os.Args[1], os.Args[2:]))
	}
}

func guard(scratch string, argv []string) int {
	const cannotRun = 126
	runtime.LockOSThread() // The parent-death signal follows the thread that forked.
	syscall.CloseOnExec(lifeline)
	children, stop, orphaned := make(chan os.Signal, 1), make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(children, syscall.SIGCHLD)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer close(orphaned)
		for pipe := os.NewFile(lifeline, "lifeline"); ; stop <- syscall.SIGTERM {
			if _, err := pipe.Read(make([]byte, 1)); err != nil {
				return
			}
		}
	}()
	agent := exec.Command(argv[0], argv[1:]...)
	agent.Stdin, agent.Stdout, agent.Stderr = os.Stdin, os.Stdout, os.Stderr
	agent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err == nil {
		err = agent.Start()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "clawrun: cannot run the agent (%v); check that its command works by itself\n", err)
		return cannotRun
	}
	group := agent.Process.Pid
	var overdue <-chan time.Time
	for {
		select {
		case <-stop:
			_ = syscall.Kill(-group, syscall.SIGTERM) // The agent has not been reaped, so the group is still its own.
			overdue = time.After(grace)
		case <-overdue:
			_ = syscall.Kill(-group, syscall.SIGKILL)
		case <-orphaned:
			_ = syscall.Kill(-group, syscall.SIGKILL)
			killChildren(group)
			tidyUp(scratch)
			return 1
		case <-children:
			if status, ended := reap(group); ended {
				killChildren(group)
				return headless.ExitStatus(status)
			}
		}
	}
}

// reap collects the children that have ended, and reports whether the wanted one is among them.
func reap(wanted int) (status syscall.WaitStatus, ended bool) {
	for {
		if pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); err != nil || pid <= 0 || pid == wanted {
			return status, pid == wanted
		}
	}
}

// killChildren goes on until no generation is left. It signals only its own children, whose IDs cannot be reused meanwhile.
func killChildren(group int) {
	for {
		var killed []int
		for _, pid := range agentsProcesses(group) {
			if syscall.Kill(pid, syscall.SIGKILL) == nil {
				killed = append(killed, pid)
			}
		}
		if len(killed) == 0 {
			return
		}
		for _, pid := range killed {
			_, _ = syscall.Wait4(pid, nil, 0, nil) // The next pass finds it again if this fails.
		}
	}
}

// agentsProcesses lists this process's children. It leaves out the daemon and clawrun's helpers, which the agent's commands may have started.
func agentsProcesses(group int) (pids []int) {
	self, _ := os.Executable()
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])) // These are the state, the parent and the group.
		if len(fields) < 3 || fields[1] != strconv.Itoa(os.Getpid()) {
			continue
		}
		program, _ := os.Readlink("/proc/" + entry.Name() + "/exe")
		if isOwn := program == self || program == filepath.Join(filepath.Dir(self), "rollback"); !isOwn || fields[2] == strconv.Itoa(group) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// tidyUp does what a killed supervisor cannot. Nobody is left to hear of a failure.
func tidyUp(scratch string) {
	if daemon, err := client.New(); err == nil {
		_, _ = daemon.AskIfRunning(api.Request{EndRun: &api.EndRun{As: api.Run{Run: os.Getenv(api.RunVariable)}}}, nil)
	}
	_ = headless.RemoveShell(scratch)
}
