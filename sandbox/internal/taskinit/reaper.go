package taskinit

import (
	"errors"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"clawrun/sandbox/internal/spawn"
)

// reaper waits for every process that falls to init, and reports its own children.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan unix.WaitStatus
	forked  chan struct{}
	// A fork can return after its child has ended, so while any is under way, all ends are kept.
	forking int
	early   map[int]unix.WaitStatus
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan unix.WaitStatus{}, early: map[int]unix.WaitStatus{}, forked: make(chan struct{}, 1)}
	go r.reap()
	return r
}

func (r *reaper) reap() {
	for {
		if errors.Is(unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT, nil), unix.ECHILD) {
			<-r.forked
		}
		// A child is reaped only under the lock, so its PID is not used again while signal runs.
		r.mu.Lock()
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WNOHANG, nil)
		if exited := r.waiting[pid]; exited != nil && !status.Stopped() {
			exited <- status
			delete(r.waiting, pid)
		} else if exited != nil && len(exited) == 0 {
			exited <- status
		} else if pid > 0 && r.forking > 0 && !status.Stopped() {
			r.early[pid] = status
		}
		r.mu.Unlock()
	}
}

func (r *reaper) fork(program *spawn.Program, flags uintptr) (int, <-chan unix.WaitStatus, error) {
	r.mu.Lock()
	r.forking++
	r.mu.Unlock()
	pid, err := program.Fork(flags)
	r.mu.Lock()
	defer r.mu.Unlock()
	status, ended := r.early[pid]
	if r.forking--; r.forking == 0 {
		clear(r.early)
	}
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan unix.WaitStatus, 2) // There is room for one stop and the exit.
	if ended {
		exited <- status
	} else {
		r.waiting[pid] = exited
	}
	select {
	case r.forked <- struct{}{}:
	default:
	}
	return pid, exited, nil
}

// signal sends to target, a PID or a negated process group, unless the child that it belongs to has ended.
// The kernel reads 0 as init's own group and -1 as every process, so neither is ever meant.
func (r *reaper) signal(child, target int, signal syscall.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting[child] != nil && (target > 1 || target < -1) {
		_ = unix.Kill(target, signal) // This fails only if the target has ended.
	}
}

// none reports whether init is the task's only process, since every other one descends from it.
func (*reaper) none() bool {
	return errors.Is(unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD)
}
