package sandbox

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/helper"
	"clawrun/sandbox/internal/engine"
	"clawrun/sandbox/internal/leftovers"
	"clawrun/sandbox/internal/limits"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/network"
	"clawrun/sandbox/internal/view"
)

// RunHelper does not return if this process was started as a task's shim or init.
func RunHelper() { helper.Run() }

// Config is what every task of a runtime has in common. Paths are absolute and
// free of symlinks.
type Config struct {
	Dir         string        // This is the runtime's own directory.
	Caches      string        // The tasks' persistent layers are kept here.
	Hidden      []string      // No command may see these directories, whatever it is granted.
	UID, GID    int           // These are the user's IDs outside this process's user namespace.
	IdleTimeout time.Duration // A task that is unused for this long is stopped.
	// Redact returns a file's content without its secrets.
	Redact func(content []byte) []byte
	// Helper is a program that calls helper.Run, and serves as each task's shim and init. If it is empty, this program does.
	Helper string
	// Tools are more names for this program, relative to command.ToolsDir.
	Tools []string
	// Files are shown in command.OwnDir, by their names.
	Files map[string]string
	// Broker serves and closes a connection that a command made to command.BrokerPath.
	Broker func(task *Task, socket int)
	// Desk is the released name of Broker, and is used if that is nil.
	//
	// Deprecated: Use Broker.
	Desk func(task *Task, socket int)
}

// Runtime owns containerd and the tasks. It is safe for concurrent use.
type Runtime struct {
	config  Config
	self    string
	engine  func() (*engine.Engine, error)
	host    view.Host
	mounts  *os.File // This is the host's mount table.
	scratch string
	ending  sync.WaitGroup

	mu        sync.Mutex
	tasks     map[taskKey]*Task
	cacheUses map[string]cacheUse
	released  sync.Cond // This is signalled whenever a lease has ended.
}

// Open prepares a runtime. When it returns, no task of an earlier one is running.
func Open(config Config) (*Runtime, error) {
	r := &Runtime{config: config, tasks: map[taskKey]*Task{}, cacheUses: map[string]cacheUse{}}
	r.released.L = &r.mu
	var err error
	if r.self, err = os.Executable(); err != nil {
		return nil, err
	}
	r.config.Helper = cmp.Or(config.Helper, r.self)
	if err := os.MkdirAll(r.emptyDir(), 0o700); err != nil {
		return nil, err
	}
	if err := leftovers.AwaitShims(r.shimLock(), 30*time.Second); err != nil {
		return nil, err
	}
	r.cgroups().Sweep()
	if err := errors.Join(os.RemoveAll(r.engineDir()), safefs.RemoveTree(r.tasksDir())); err != nil {
		return nil, err
	}
	if r.scratch, err = leftovers.ScratchOfThisBoot(filepath.Join(config.Dir, "scratch")); err != nil {
		return nil, err
	}
	r.host = view.Host{Empty: r.emptyDir(), Sealed: config.Hidden, Redact: config.Redact, ResolvConf: network.ResolvConf}
	if r.mounts, err = os.Open("/proc/self/mountinfo"); err != nil {
		return nil, err
	}
	if r.host.Mounts, err = view.WatchHostMounts(); err != nil {
		_ = r.mounts.Close()
		return nil, err
	}
	if r.host.Unmounts, err = mounts.StartWatcher(); err != nil {
		_ = r.mounts.Close()
		r.host.Mounts.Close()
		return nil, err
	}
	go r.followMounts(r.mounts)
	r.engine = sync.OnceValues(func() (*engine.Engine, error) { return engine.Start(r.engineDir(), r.config.Helper, r.shimLock()) })
	go func() { _, _ = r.engine() }() // The first caller that needs the engine gets the error.
	return r, nil
}

func (r *Runtime) engineDir() string { return filepath.Join(r.config.Dir, "containerd") }

func (r *Runtime) shimLock() string { return filepath.Join(r.config.Dir, "shims.lock") }

func (r *Runtime) cgroups() limits.Ledger {
	return limits.Ledger(filepath.Join(r.config.Dir, "cgroups"))
}

func (r *Runtime) emptyDir() string { return filepath.Join(r.config.Dir, "empty") }

func (r *Runtime) tasksDir() string { return filepath.Join(r.config.Dir, "tasks") }

// Status describes a runtime.
type Status struct {
	Address, Namespace string // These are containerd's socket and namespace.
	Tasks              []TaskStatus
}

// TaskStatus describes a running task.
type TaskStatus struct {
	ID        string
	Workspace string
	Profile   string
	PID       int // This is the PID of the task's init.
	Commands  int // This many commands are running now.
}

func (t *Task) status() TaskStatus {
	return TaskStatus{t.id, t.key.workspace, t.key.profile, int(t.pid.Load()), t.users}
}

// Status describes the task.
func (t *Task) Status() TaskStatus {
	t.runtime.mu.Lock()
	defer t.runtime.mu.Unlock()
	return t.status()
}

// Status reports on containerd and the tasks.
func (r *Runtime) Status() (Status, error) {
	containerd, err := r.engine()
	if err != nil {
		return Status{}, err
	}
	status := Status{Address: containerd.Address, Namespace: engine.Namespace}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, task := range r.tasks {
		if task.pid.Load() != 0 {
			status.Tasks = append(status.Tasks, task.status())
		}
	}
	slices.SortFunc(status.Tasks, func(a, b TaskStatus) int { return strings.Compare(a.ID, b.ID) })
	return status, nil
}

// Close stops every task, and containerd. Release all tasks first.
func (r *Runtime) Close() {
	r.mu.Lock()
	for _, task := range r.tasks {
		r.retire(task)
	}
	r.mu.Unlock()
	r.ending.Wait()
	_ = leftovers.AwaitShims(r.shimLock(), 3*time.Second) // A stuck shim ends when this process does.
	if containerd, err := r.engine(); err == nil {
		containerd.Close()
	}
	_ = r.mounts.Close()
	r.host.Mounts.Close()
	r.host.Unmounts.Close()
	if err := os.RemoveAll(r.engineDir()); err != nil {
		slog.Warn("cannot remove the state of containerd", "error", err)
	}
}

// ClearScratch removes what commands left in /tmp and /var/tmp, which otherwise
// lasts until the machine restarts. Call it after Close.
func (r *Runtime) ClearScratch() error { return safefs.RemoveTree(r.scratch) }
