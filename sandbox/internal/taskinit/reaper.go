package taskinit

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/sandbox/internal/spawn"
)

// reaper waits for every process that falls to init, and reports its own children.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan unix.WaitStatus
	forked  chan struct{}
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan unix.WaitStatus{}, forked: make(chan struct{}, 1)}
	go r.reap()
	return r
}

func (r *reaper) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		if errors.Is(err, unix.ECHILD) {
			<-r.forked
		}
		r.mu.Lock()
		if exited := r.waiting[pid]; exited != nil && !status.Stopped() {
			exited <- status
			delete(r.waiting, pid)
		} else if exited != nil && len(exited) == 0 {
			exited <- status
		}
		r.mu.Unlock()
	}
}

func (r *reaper) fork(program *spawn.Program, flags uintptr) (int, <-chan unix.WaitStatus, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := program.Fork(flags)
	if err != nil {
		return 0, nil, err
	}
	r.waiting[pid] = make(chan unix.WaitStatus, 2) // a stop, and the end
	select {
	case r.forked <- struct{}{}:
	default:
	}
	return pid, r.waiting[pid], nil
}
