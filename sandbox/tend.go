package sandbox

import (
	"os"
	"time"
)

const (
	tendPeriod = 500 * time.Millisecond
	// A task that has shown no sign of work for quietAfter is tended only every quietPeriod.
	quietAfter  = 3 * time.Second
	quietPeriod = 30 * time.Second
)

// tend keeps a task's views and ports up to date until it ends.
func (t *Task) tend() {
	for stirred := time.Now(); ; {
		period, wake := tendPeriod, (<-chan struct{})(nil)
		if time.Since(stirred) > quietAfter && t.mayRest() {
			period, wake = quietPeriod, t.stirred
		}
		select {
		case <-t.ended:
			return
		case <-time.After(period):
		case <-wake:
			stirred = time.Now()
		}
		select {
		case <-t.stirred:
			stirred = time.Now()
		default:
		}
		t.views.Tend()
		t.network.Tend()
	}
}

// Refresh makes the view show the host's latest edits now, rather than within half a second.
func (s *Lease) Refresh() { s.task.views.Tend() }

// mayRest reports whether the task has no command, or only an agent, which makes a trapped call whenever it has work.
func (t *Task) mayRest() bool { return t.key.apart != "" || t.Status().Commands == 0 }

// stir has the task tended often again.
func (t *Task) stir() {
	select {
	case t.stirred <- struct{}{}:
	default:
	}
}

// followMounts stirs every task when the host's mounts change, so that none keeps a filesystem busy. It ends when the table is closed.
func (r *Runtime) followMounts(table *os.File) {
	raw, _ := table.SyscallConn() // This fails only for a nil file.
	_ = raw.Read(func(uintptr) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, task := range r.tasks {
			task.stir()
		}
		return false
	})
}

func every(period time.Duration, until <-chan struct{}, work func()) {
	for tick := time.Tick(period); ; {
		select {
		case <-until:
			return
		case <-tick:
			work()
		}
	}
}
