package counter

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	options = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_EXITKILL
	// settled is how long the processes must have done nothing for a run to be over.
	settled = 150 * time.Millisecond
)

// Counts is the work of some processes.
type Counts struct {
	// Calls is by the number of the system call, and Instructions by package.
	Calls        map[int]int
	Instructions map[string]int
}

// Tracer counts the work of named groups of processes. A child is in its parent's group.
// It takes over its process's signals and children, and the traced processes die with it, so give it a process of its own.
type Tracer struct {
	// SkipProgram is the base name of a program whose work is not counted.
	SkipProgram string
	// SkipGoroutine names a function of an attached process. The goroutine that runs it is not counted, and must never end.
	SkipGoroutine string

	threads  map[int]*thread
	programs map[fileID]*program
	arenas   []*arena
	counts   map[string]Counts
	lastWork time.Time
	// unclaimed holds the first stops of new threads whose parents have not yet reported them.
	unclaimed map[int]unix.WaitStatus
}

type fileID struct{ device, inode uint64 }

type thread struct {
	group   string
	program *program
	// inVfork explains a wait that cannot be interrupted.
	inVfork bool
}

// New returns a tracer that only the calling goroutine may use.
func New() (*Tracer, error) {
	runtime.LockOSThread()
	// No handler runs for the SIGCHLD of each stop, and SIGUSR1 interrupts a wait, so that the wait can time out.
	err := errors.Join(changeAction(unix.SIGCHLD, func(a *action) { *a = action{} }), changeAction(unix.SIGUSR1, func(a *action) { a.flags &^= saRestart }))
	self := unix.Gettid()
	go func() {
		for range time.Tick(settled / 5) {
			_ = unix.Tgkill(os.Getpid(), self, unix.SIGUSR1) // The thread is locked, so it is there.
		}
	}()
	return &Tracer{threads: map[int]*thread{}, programs: map[fileID]*program{}, unclaimed: map[int]unix.WaitStatus{}}, err
}

// action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uint64 }

const saRestart = 0x10000000

func changeAction(signal unix.Signal, change func(*action)) error {
	var a action
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&a)), unsafe.Sizeof(a.mask), 0, 0); errno != 0 {
		return errno
	}
	change(&a)
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&a)), 0, unsafe.Sizeof(a.mask), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// Attach adds running processes, by PID, to their groups. A function that is already running is counted from its next call. The processes should be at rest.
func (t *Tracer) Attach(groups map[int]string) error {
	// Processes may share their memory, so all are traced before any gets a breakpoint.
	for pid, group := range groups {
		if err := t.seize(pid, group); err != nil {
			return fmt.Errorf("trace process %d: %w", pid, err)
		}
	}
	found := t.SkipGoroutine == ""
	for pid := range groups {
		if err := t.arm(pid); err != nil {
			return err
		}
		found = found || t.threads[pid].program != nil && t.threads[pid].program.table.LookupFunc(t.SkipGoroutine) != nil
	}
	if !found {
		return fmt.Errorf("no process has the function %s", t.SkipGoroutine)
	}
	return nil
}

func (t *Tracer) seize(pid int, group string) error {
	p, err := t.programOf(pid)
	if err != nil {
		return err
	}
	for more := true; more; {
		more = false
		tasks, err := os.ReadDir(proc(pid, "task"))
		if err != nil {
			return err
		}
		for _, task := range tasks {
			tid, _ := strconv.Atoi(task.Name())
			if t.threads[tid] != nil {
				continue
			}
			// A thread may have ended, or be traced already as the child of one that is.
			if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, options, 0, 0); errno == 0 {
				t.threads[tid], more = &thread{group: group, program: p}, true
				_ = unix.PtraceInterrupt(tid) // The wait reports a thread that has just ended.
			} else if tid == pid {
				return errno
			}
		}
	}
	return nil
}

func proc(tid int, name string) string { return "/proc/" + strconv.Itoa(tid) + "/" + name }

// Run runs a command, which must succeed and whose streams must be files. It returns each group's work from now until all have come to rest.
func (t *Tracer) Run(command *exec.Cmd, group string) (map[string]Counts, error) {
	t.counts = map[string]Counts{}
	command.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := command.Start(); err != nil {
		return nil, err
	}
	defer command.Process.Release() //nolint:errcheck // The process has been reaped below.
	pid, started, ended := command.Process.Pid, false, false
	t.threads[pid] = &thread{group: group}
	for {
		var status unix.WaitStatus
		tid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			t.collect()
			return t.counts, nil
		case errors.Is(err, unix.EINTR):
			if err = nil; ended && time.Since(t.lastWork) > settled && t.asleep() {
				t.collect()
				return t.counts, nil
			}
		case err != nil:
		case !status.Stopped():
			delete(t.threads, tid)
			if tid == pid {
				if ended, t.lastWork = true, time.Now(); status != 0 {
					err = fmt.Errorf("%s ended with the wait status %#x", command, status)
				}
			}
		case tid == pid && !started:
			started, err = true, errors.Join(unix.PtraceSetOptions(pid, options), t.arm(pid), unix.PtraceSyscall(pid, 0))
		default:
			err = t.resume(tid, status)
		}
		if err != nil && !errors.Is(err, unix.ESRCH) { // A thread dies at any moment if another ends the process.
			return nil, err
		}
	}
}

// asleep reports whether no thread waits for the processor or the disk, which may take long on a busy machine.
func (t *Tracer) asleep() bool {
	for tid, th := range t.threads {
		stat, err := os.ReadFile(proc(tid, "stat"))
		if err != nil {
			continue
		}
		if state := stat[bytes.LastIndexByte(stat, ')')+2]; state == 'R' || state == 't' || state == 'D' && !th.inVfork {
			return false
		}
	}
	return true
}

// resume deals with a thread's stop, and lets it go on.
func (t *Tracer) resume(tid int, status unix.WaitStatus) (err error) {
	th := t.threads[tid]
	if th == nil {
		t.unclaimed[tid] = status
		return nil
	}
	event, signal := int(status>>16), 0
	th.inVfork = event == unix.PTRACE_EVENT_VFORK
	switch stop := status.StopSignal(); {
	case event == unix.PTRACE_EVENT_CLONE || event == unix.PTRACE_EVENT_FORK || event == unix.PTRACE_EVENT_VFORK:
		err = t.adopt(tid, th)
	case event == unix.PTRACE_EVENT_EXEC:
		if name, _ := os.Readlink(proc(tid, "exe")); filepath.Base(name) == t.SkipProgram {
			delete(t.threads, tid)
			return unix.PtraceDetach(tid)
		}
		err = t.arm(tid)
	case event != 0 || stop == unix.SIGSTOP: // A thread stops like this when its tracing begins.
	case stop == unix.SIGTRAP|0x80:
		err = t.countCall(tid, th)
	case stop == unix.SIGTRAP && th.program != nil:
		err = t.atBreakpoint(tid, th)
	default:
		signal = int(stop)
	}
	if resumed := unix.PtraceSyscall(tid, signal); resumed != nil {
		return resumed // The thread's death explains any earlier error.
	}
	return err
}

func (t *Tracer) adopt(tid int, parent *thread) error {
	message, err := unix.PtraceGetEventMsg(tid)
	if err != nil {
		return err
	}
	child := int(message)
	t.threads[child] = &thread{group: parent.group, program: parent.program}
	if status, waits := t.unclaimed[child]; waits {
		delete(t.unclaimed, child)
		return t.resume(child, status)
	}
	return nil
}

// erestartsys is the first of the errors with which the kernel has a call repeated.
const erestartsys = 512

func (t *Tracer) countCall(tid int, th *thread) error {
	var regs unix.PtraceRegs
	if err := unix.PtraceGetRegs(tid, &regs); err != nil {
		return err
	}
	// A call is counted when it returns. At its start, the result reads ENOSYS.
	errno, call := unix.Errno(-regs.Rax), int(regs.Orig_rax)
	if call == unix.SYS_EXIT_GROUP || call == unix.SYS_EXECVE {
		t.collect() // The counters are about to go.
	}
	if errno == unix.ENOSYS || errno == unix.EAGAIN || errno == unix.EINTR || errno >= erestartsys && errno < 4096 {
		return nil
	}
	if call < 0 || call == unix.SYS_EPOLL_PWAIT || th.program != nil && th.program.inRuntime(regs.Rip) || t.skips(th.group, regs.R14) {
		return nil
	}
	t.lastWork = time.Now()
	t.countsOf(th.group).Calls[call]++
	return nil
}

func (t *Tracer) countsOf(group string) Counts {
	if t.counts[group].Calls == nil {
		t.counts[group] = Counts{map[int]int{}, map[string]int{}}
	}
	return t.counts[group]
}
