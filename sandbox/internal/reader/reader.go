// Package reader starts a staged command on a read-only bind mount of a root, which lies over that root's overlay and has the host's warm caches.
// Before the command does anything for which the two differ, it moves: the bind is unmounted, and its processes get their directories on the overlay.
package reader

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/supervisor"
)

// Reader is one such command.
type Reader struct {
	Root string
	// Bind is the ID of the read-only mount.
	Bind     uint64
	Programs Programs
	// Moved is told what the command was about to do when it moved. With an error, it must end the command.
	Moved func(cause string, err error)

	moved atomic.Pointer[move] // This is set once the bind is gone.

	mu     sync.Mutex
	moving *move
}

// Answer decides on a call, unless it is one for any staged command's supervisor. It moves the command first if the call needs that.
func (r *Reader) Answer(view supervisor.View, call *supervisor.Call) (answer supervisor.Answer, answered bool) {
	if m := r.moved.Load(); m != nil {
		if answer, own := m.answer(call); own {
			return answer, true
		}
	} else if cause, refusal := r.judge(view, call); refusal != nil {
		return supervisor.Result(refusal), true
	} else if cause != "" {
		return r.await(view, call, cause), true
	}
	return supervisor.Proceed, call.IsReadersAlone()
}

// judge returns what a call is about to do that it must not do on the bind, or "".
func (r *Reader) judge(view supervisor.View, call *supervisor.Call) (cause string, refusal error) {
	switch call.Number {
	case unix.SYS_EXECVE:
		program, argv, known := call.Executes()
		if !known {
			return "run " + program, nil
		}
		dir, _ := os.Readlink(call.Proc("cwd"))
		if trusted, err := r.Programs.trusts(int(view), program, argv); err != nil {
			return "", err // The kernel would look again, and might find something by then.
		} else if !trusted || r.namesFIFO(int(view), dir, argv[1:]) {
			return "run " + program, nil
		}
		return "", nil
	case unix.SYS_MMAP:
		if name, trusted := r.Programs.trustsMapped(call); !trusted {
			return "load " + name, nil
		}
		return "", nil
	}
	places, known := view.Touched(call)
	if known && len(places) == 1 && places[0].Path == "" && isProcessOwn(call.Opens()) {
		return "", nil
	} else if at := slices.IndexFunc(places, r.isOnBind); at >= 0 {
		return "use " + cmp.Or(places[at].Path, call.Opens()), nil
	} else if !known {
		return fmt.Sprint("make system call ", call.Number), nil
	}
	return "", nil
}

// isProcessOwn knows the paths by which readers open their own pipes, and their settings in /proc.
func isProcessOwn(written string) bool {
	return written == "/dev/stdout" || written == "/dev/stderr" || safefs.Matches("/proc/self/task/*/comm", written) ||
		safefs.Matches("/proc/self/*", written) && written != "/proc/self/mem"
}

// isOnBind errs towards yes for a place with no path, and for a process's own memory.
func (r *Reader) isOnBind(place supervisor.Place) bool {
	return place.Path == "" || safefs.Within(place.Path, "/proc") || safefs.Within(place.Path, r.Root)
}

// await begins the move if no other call has, and has the caller make its call again afterwards.
func (r *Reader) await(view supervisor.View, call *supervisor.Call, cause string) supervisor.Answer {
	r.mu.Lock()
	m := r.moving
	if m == nil {
		var err error
		if m, err = newMove(r, view, call); err != nil {
			r.mu.Unlock()
			if !errors.Is(err, unix.ESRCH) {
				r.Moved(cause, err)
			}
			return supervisor.Result(err)
		}
		r.moving = m
		panics.Go(func() { m.run(func(err error) { r.Moved(cause, err) }) })
	}
	r.mu.Unlock()
	if !m.awaitInterrupt(int(call.Thread())) {
		return supervisor.Result(unix.EIO) // The caller has been killed.
	}
	return supervisor.Restart
}
