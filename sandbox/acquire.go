package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"clawrun/sandbox/internal/protocol"
)

// Spec is what a caller needs of a task.
type Spec struct {
	Workspace  string // absolute and free of symlinks; "" for none
	Layers     string // the directory that holds the overlays' layers
	Home       string // the caller's
	SearchPath string // the caller's PATH, on which to look for runc
	Caller     int    // its PID
}

// view is what sets one task apart from another.
type view struct {
	workspace, layers string
	home              string // only if a scratch directory would hide it
}

func (s Spec) view() view {
	v := view{workspace: s.Workspace, layers: s.Layers}
	if protocol.ScratchDirOf(s.Home) != "" {
		home, err := filepath.EvalSymlinks(s.Home)
		if err == nil && protocol.ScratchDirOf(home) != "" && !slices.Contains(protocol.ScratchDirs, home) {
			v.home = home
		}
	}
	return v
}

// name is the same for every task of one workspace.
func (v view) name() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(v.workspace))) }

// Acquire returns the running task for spec, and starts one if there is none or
// the host has changed under it. Release it after use.
func (r *Runtime) Acquire(spec Spec) (*Task, error) {
	var workspace os.FileInfo
	if spec.Workspace != "" {
		var err error
		if workspace, err = os.Stat(spec.Workspace); err != nil {
			return nil, err
		}
		if err := checkNoMountBelow(spec.Workspace, spec.Caller); err != nil {
			return nil, err
		}
	}
	v := spec.view()

	r.mu.Lock()
	mounts := r.host.current()
	task := r.tasks[v]
	if task != nil && (task.hostMounts != mounts || workspace != nil && !os.SameFile(task.workspace, workspace)) {
		r.retire(task)
		task = nil
	}
	if task == nil {
		task = r.newTask(v, spec)
		task.hostMounts, task.workspace = mounts, workspace
		r.tasks[v] = task
	}
	task.users++
	if task.idle != nil {
		task.idle.Stop()
	}
	r.mu.Unlock()

	if err := task.started(); err != nil {
		task.abandon()
		task.Release()
		return nil, err
	}
	return task, nil
}

// Release ends a use of the task.
func (t *Task) Release() {
	r := t.runtime
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.users--; t.users > 0 {
		return
	}
	if r.tasks[t.view] != t {
		r.ending.Go(t.stop)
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
	if r.tasks[t.view] != t {
		return
	}
	delete(r.tasks, t.view)
	if t.users == 0 {
		r.ending.Go(t.stop)
	}
}
