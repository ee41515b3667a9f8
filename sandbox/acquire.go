package sandbox

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"time"

	"clawrun/sandbox/internal/submounts"
	"clawrun/sandbox/reach"
)

// Spec is what one command needs of a task, and may reach from it.
type Spec struct {
	// Commands with the same workspace and profile share a task.
	Workspace, Profile string
	Files              reach.Files
	// Network is asked at each connection. The latest command's holds for the whole task.
	Network func() reach.Network
	// Services is asked once, when the task starts.
	Services   func() []reach.Service
	Limits     reach.Limits
	SearchPath string // runc is looked up in this, the caller's PATH.
	Caller     int    // This is the caller's PID.
	SameMounts bool   // The caller is in this process's mount namespace, so its mounts need not be read.
	// Unpublished keeps the ports that are opened inside off the host's loopback. NeverRoot
	// shows root another ID, for a program that refuses that one. The first command's hold for the task.
	Unpublished, NeverRoot bool
	// Apart, if set, gives the command a task of its own, which ends with it. That task shares /tmp and /var/tmp
	// with the others of its workspace and profile, and its caches only with those that have the same Apart.
	Apart string
	// Disposable gives the command a task of its own, which ends with it and takes along its /tmp and /var/tmp. The command
	// sees what the others of its workspace and profile have in their caches, but its own writes there end with it too.
	Disposable bool
}

type taskKey struct {
	workspace, profile, apart string
	disposable                bool
	serial                    uint64 // This tells apart the tasks that no other command may join.
}

// name is the same for every task of a workspace and profile.
func (k taskKey) name() string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(k.workspace+"\x00"+k.profile)))
}

// Acquire prepares for one command: it finds or starts the task, and gets a view
// of the host as it is now. Release the lease after use.
func (r *Runtime) Acquire(spec Spec) (*Lease, error) {
	below, err := r.mountsBelow(spec)
	if err != nil {
		return nil, err
	}
	task := r.use(spec)
	if err := task.prepared(); err != nil {
		task.abandon()
		task.release(nil)
		return nil, err
	}
	return task.newLease(spec, below)
}

func (r *Runtime) mountsBelow(spec Spec) (submounts.Set, error) {
	if spec.SameMounts && r.host.Mounts.NoneInside(spec.Files.Roots) {
		return submounts.Subvolumes(spec.Files.Roots)
	}
	return submounts.Find(spec.Files.Roots, spec.Caller)
}

func (r *Runtime) use(spec Spec) *Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := taskKey{workspace: spec.Workspace, profile: spec.Profile, apart: spec.Apart, disposable: spec.Disposable}
	if spec.Apart != "" || spec.Disposable {
		key.serial = rand.Uint64()
	}
	if r.tasks[key] == nil {
		r.tasks[key] = r.newTask(key, spec)
	}
	task := r.tasks[key]
	task.countUse(1, 0)
	task.rules.Store(&spec.Network)
	defer task.stir()
	if task.users++; task.idle != nil {
		task.idle.Stop()
	}
	return task
}

// release ends a use of the task. tidy, if set, runs first in the background.
func (t *Task) release(tidy func()) {
	r := t.runtime
	r.mu.Lock()
	t.countUse(0, 1)
	r.mu.Unlock()
	if tidy == nil {
		t.leave()
		return
	}
	r.ending.Go(func() {
		tidy()
		t.leave()
	})
}

func (t *Task) leave() {
	r := t.runtime
	r.mu.Lock()
	defer r.mu.Unlock()
	t.countUse(-1, -1)
	r.released.Broadcast()
	if t.users--; t.users > 0 {
		return
	}
	if r.tasks[t.key] != t {
		r.ending.Go(t.stop)
		return
	} else if t.key.apart != "" || t.key.disposable {
		r.retire(t)
		return
	}
	t.idle = time.AfterFunc(r.config.IdleTimeout, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if t.users == 0 {
			r.retire(t)
		}
	})
}

// abandon keeps new commands away from a task that has failed.
func (t *Task) abandon() {
	t.runtime.mu.Lock()
	defer t.runtime.mu.Unlock()
	t.runtime.retire(t)
}

// retire takes a task out of service. It stops when its last user is done.
func (r *Runtime) retire(t *Task) {
	if r.tasks[t.key] != t {
		return
	}
	delete(r.tasks, t.key)
	if t.users == 0 {
		r.ending.Go(t.stop)
	}
}
