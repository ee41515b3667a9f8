// Package tracing stops the processes of a mount namespace with ptrace, and has each make system calls.
//
// The kernel ties a tracee to one thread, so all of this must be called on a locked thread that ends afterwards.
package tracing

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Possible reports whether this process could trace the descendants of another.
func Possible(ancestor int) bool {
	const noAttach = "3\n"
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // Without Yama there is no such file.
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(ancestor) + "/status")
	// No process has the ID 0, so any other error comes from a filter on this process.
	return string(scope) != noAttach && bytes.Contains(status, []byte("\nTracerPid:\t0\n")) && errors.Is(unix.PtraceSeize(0), unix.ESRCH)
}

// Group is the threads that are being traced.
type Group struct{ threads map[int]*Thread }

// Thread is one traced thread.
type Thread struct {
	// ID and Process are its own ID and that of its thread group, as this process sees them.
	ID, Process int

	stopped bool
	// These are set once it has made a call for the tracer.
	saved *registers
	// instruction is the address of one that makes a system call.
	instruction uint64
	blocked     uint64
	paused      bool // It got a SIGSTOP meanwhile.
}

func request(what, thread int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(what), uintptr(thread), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (t *Thread) proc(entry string) string { return "/proc/" + strconv.Itoa(t.ID) + "/" + entry }

// Stop returns once no thread in the namespace, named as /proc names it, can begin a system call. It calls interrupted
// for each thread that it has told to stop. One that waits for a seccomp supervisor stops only once that has answered.
func Stop(namespace string, interrupted func(thread int)) (*Group, error) {
	g := &Group{threads: map[int]*Thread{}}
	for pause := new(backoff); ; pause.wait() {
		still := true
		for _, t := range g.threads {
			if !t.stopped {
				g.poll(t)
			}
			still = still && (t.stopped || t.Process == 0 || g.threads[t.ID] == nil || t.awaitsChild())
		}
		// The search comes last, since a thread that was running may have forked.
		found, err := g.seize(namespace, interrupted)
		if err != nil || still && !found {
			return g, err
		}
	}
}

type backoff struct{ last time.Duration }

func (b *backoff) wait() {
	const least, most = 20 * time.Microsecond, 10 * time.Millisecond
	b.last = min(max(b.last*3/2, least), most)
	pause := unix.NsecToTimespec(int64(b.last))
	_ = unix.Nanosleep(&pause, nil) // The runtime's own sleep takes at least a millisecond.
}

func numbered(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir) // A process that has ended has no entries.
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// namespace returns "" for a thread that has ended.
func (t *Thread) namespace() string {
	name, _ := os.Readlink(t.proc("ns/mnt"))
	return name
}

// seize interrupts the threads that are not traced yet, and reports whether there were any.
func (g *Group) seize(namespace string, interrupted func(thread int)) (found bool, err error) {
	for _, process := range numbered("/proc") {
		leader := &Thread{ID: process}
		if leader.namespace() != namespace {
			continue
		}
		for _, id := range numbered(leader.proc("task")) {
			if g.threads[id] != nil {
				continue
			}
			t := &Thread{ID: id, Process: process}
			err := request(unix.PTRACE_SEIZE, id, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACEEXEC)
			// Checking again rules out a reused ID, and a thread that is ending.
			if t.namespace() != namespace {
				if err == nil {
					g.threads[id], t.Process = t, 0 // Nothing is done with it but to let it go.
				}
				continue
			} else if err != nil {
				return found, fmt.Errorf("cannot trace a process: %w", err)
			}
			g.threads[id], found = t, true
			_ = unix.PtraceInterrupt(id) // This fails only if the thread has ended, which its wait shows.
			interrupted(id)
		}
	}
	return found, nil
}

// awaitsChild reports whether the thread is in a vfork, from which it returns only once its child has gone on.
func (t *Thread) awaitsChild() bool {
	call, _ := os.ReadFile(t.proc("syscall"))
	fields := strings.Fields(string(call))
	if len(fields) < 2 {
		return false
	}
	number, _ := strconv.Atoi(fields[0])
	flags, _ := strconv.ParseUint(fields[1], 0, 64)
	return number == sysVfork || number == unix.SYS_CLONE3 || number == unix.SYS_CLONE && flags&unix.CLONE_VFORK != 0
}

func isInterrupt(status unix.WaitStatus) bool { return status>>16 == unix.PTRACE_EVENT_STOP }

// poll notes whether the thread has stopped. It passes signals on, and forgets a thread that has ended.
func (g *Group) poll(t *Thread) {
	var status unix.WaitStatus
	switch id, err := unix.Wait4(t.ID, &status, unix.WALL|unix.WNOHANG, nil); {
	case id == 0 && err == nil, errors.Is(err, unix.EINTR):
	case err != nil, !status.Stopped():
		delete(g.threads, t.ID)
	case isInterrupt(status):
		t.stopped = true
	default:
		signal := status.StopSignal()
		if status>>16 == unix.PTRACE_EVENT_EXEC {
			signal = 0
		}
		// Any stop uses up the interrupt. These fail only if the thread has been killed.
		_ = unix.PtraceInterrupt(t.ID)
		_ = unix.PtraceCont(t.ID, int(signal))
	}
}

// Visit gives visit one thread of each process. A process that is in a vfork stops only after its child's exec, so that child runs up to there.
func (g *Group) Visit(visit func(*Thread) error) error {
	visited := map[int]bool{0: true}
	for pause := new(backoff); ; pause.wait() {
		waiting := map[int]bool{}
		for _, t := range g.threads {
			if !t.stopped {
				g.poll(t)
			}
			if visited[t.Process] || g.threads[t.ID] == nil {
				continue
			} else if !t.stopped {
				waiting[t.Process] = true
			} else if err := errors.Join(visit(t), t.restore()); err != nil && t.isAlive() {
				return err
			} else {
				visited[t.Process] = true
				delete(waiting, t.Process)
			}
		}
		if len(waiting) == 0 {
			return nil
		}
		for _, t := range g.threads {
			if t.stopped && waiting[t.parentUntilExec()] {
				t.stopped, _ = false, unix.PtraceCont(t.ID, 0)
			}
		}
	}
}

// parentUntilExec returns 0 once the process has a program of its own.
func (t *Thread) parentUntilExec() int {
	const forkedWithoutExec = 0x40
	stat, _ := os.ReadFile(t.proc("stat"))
	var state string
	var parent, other, flags int
	_, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &other, &other, &other, &other, &flags)
	if err != nil || flags&forkedWithoutExec == 0 {
		return 0
	}
	return parent
}

// Release lets every thread go on.
func (g *Group) Release() {
	for _, t := range g.threads {
		if !t.stopped {
			_ = unix.PtraceInterrupt(t.ID) // It can be let go only once it has stopped.
		}
	}
	for pause := new(backoff); len(g.threads) > 0; pause.wait() {
		for _, t := range g.threads {
			if !t.stopped {
				g.poll(t)
			}
			// A thread that has been killed cannot be detached, and must still be waited for.
			if t.stopped && unix.PtraceDetach(t.ID) == nil {
				delete(g.threads, t.ID)
			}
			t.stopped = false
		}
	}
}

func (t *Thread) isAlive() bool {
	_, err := unix.PtraceGetEventMsg(t.ID)
	return !errors.Is(err, unix.ESRCH)
}

// Kill ends the processes that have not been let go. A traced thread's ID cannot be used again, so it reaches no other.
func (g *Group) Kill() {
	for _, t := range g.threads {
		if t.Process > 1 {
			_ = unix.Tgkill(t.Process, t.ID, unix.SIGKILL)
		}
	}
}
