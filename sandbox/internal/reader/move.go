package reader

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/internal/tracing"
)

// move takes a command from the bind to the overlay.
type move struct {
	reader    *Reader
	view      int // This is the supervisor's, which outlasts every trapped call.
	namespace *os.File
	// walks is set if a process still has directories of the bind open.
	walks atomic.Bool
	// expected maps a thread to the function that answers the call which it makes for the tracer.
	expected sync.Map

	changed     sync.Cond
	interrupted map[int]bool
	over        bool
}

// MountOf returns the ID of the mount that an open file lies on.
func MountOf(fd int) (uint64, error) {
	var stat unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat)
	return stat.Mnt_id, err
}

func newMove(r *Reader, view supervisor.View, call *supervisor.Call) (*move, error) {
	namespace, err := os.Open(call.Proc("ns/mnt"))
	if !view.Has(call) {
		return nil, errors.Join(unix.ESRCH, namespace.Close())
	} else if err != nil {
		return nil, err
	}
	return &move{
		reader: r, view: int(view), namespace: namespace,
		changed: sync.Cond{L: new(sync.Mutex)}, interrupted: map[int]bool{},
	}, nil
}

func (m *move) update(change func()) {
	m.changed.L.Lock()
	defer m.changed.L.Unlock()
	change()
	m.changed.Broadcast()
}

// awaitInterrupt reports false if the move has ended without finding the thread.
func (m *move) awaitInterrupt(id int) bool {
	m.changed.L.Lock()
	defer m.changed.L.Unlock()
	for !m.interrupted[id] && !m.over {
		m.changed.Wait()
	}
	return !m.over
}

// run reports a failure while the processes are still stopped, so that none goes on half moved.
func (m *move) run(report func(error)) {
	defer m.update(func() { m.over = true })
	defer func() { _ = m.namespace.Close() }()
	_ = thread.Run(func() error {
		var group *tracing.Group
		err := panics.Catch(func() (err error) {
			if group, err = m.stop(); err != nil {
				return err
			}
			report(nil)
			files := &openFiles{move: m}
			defer files.close()
			if err = group.Visit(files.carry); err == nil {
				group.Release()
			}
			return err
		})
		if err != nil {
			if report(err); group != nil {
				group.Kill()
			}
		}
		return nil
	})
}

// stop halts the command, and takes the bind away.
func (m *move) stop() (*tracing.Group, error) {
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", m.namespace.Fd()))
	if err != nil {
		return nil, err
	}
	group, err := tracing.Stop(name, func(id int) { m.update(func() { m.interrupted[id] = true }) })
	if err == nil {
		err = thread.Run(m.unmount)
	}
	if err == nil {
		m.reader.moved.Store(m)
	}
	return group, err
}

func (m *move) unmount() error {
	if err := enter(int(m.namespace.Fd())); err != nil {
		return err
	}
	r := m.reader
	root, err := mounts.Open(r.Root, unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer ipc.CloseAll([]int{root})
	if top, err := MountOf(root); err != nil || top != r.Bind {
		return fmt.Errorf("%s was moved or replaced", r.Root)
	}
	if err := unix.Fchdir(root); err != nil {
		return err
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}

// enter takes a thread that is about to end into a mount namespace.
func enter(namespace int) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	return unix.Setns(namespace, unix.CLONE_NEWNS)
}

// answer serves a call that a process makes for the tracer. It also makes sure that no other call goes through a directory of the bind.
func (m *move) answer(call *supervisor.Call) (answer supervisor.Answer, own bool) {
	if serve, is := m.expected.LoadAndDelete(int(call.Thread())); is {
		return serve.(func(*supervisor.Call) supervisor.Answer)(call), true
	} else if !m.walks.Load() {
		return answer, false
	}
	files := &openFiles{move: m}
	defer files.close()
	for _, number := range call.Descriptors() {
		if old, err := call.Descriptor(uint64(number)); err == nil {
			if fresh, _ := files.counterpart(old); fresh >= 0 {
				_ = call.Replace(number, fresh, true) // After a failure, the read-only mount refuses the call.
			}
		}
	}
	return answer, false
}
