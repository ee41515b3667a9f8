package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/layerdir"
	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/endpoints"
	"clawrun/sandbox/internal/engine"
	"clawrun/sandbox/internal/limits"
	"clawrun/sandbox/internal/network"
	"clawrun/sandbox/internal/oci"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/view"
	"clawrun/sandbox/reach"
)

// Task is a warm container: the PID, IPC, UTS and network namespaces, the scratch
// directories and the caches that the commands of one workspace and profile share.
type Task struct {
	runtime         *Runtime
	key             taskKey
	id, dir         string
	caches, scratch string
	prepared        func() error
	booted          chan struct{} // This is closed once init is ready, or has failed.
	pid             atomic.Int32  // This is init's PID, or 0 until init is ready.
	init            *ipc.Conn[protocol.Setup, protocol.Ready]
	ended           chan struct{}
	stopped         chan struct{} // This is closed once the task has been removed completely.
	stirred         chan struct{}
	rules           atomic.Pointer[func() reach.Network]
	endpoints       endpoints.Set
	spares          spares

	// These are set once the task is prepared.
	views   *view.Keeper
	started func() error

	// These are set once the task has started.
	cgroup     *limits.Group
	namespaces []int
	network    *network.Network
	connected  atomic.Bool
	broker     *ipc.Listener
	tending    sync.WaitGroup

	// Guarded by the runtime's lock.
	users int
	idle  *time.Timer
}

func (r *Runtime) newTask(key taskKey, spec Spec) *Task {
	t := &Task{runtime: r, key: key, id: fmt.Sprintf("clawrun-%s-%08x", key.name(), rand.Uint32()), ended: make(chan struct{}), stopped: make(chan struct{})}
	t.stirred, t.booted = make(chan struct{}, 1), make(chan struct{})
	t.dir, t.caches = filepath.Join(r.tasksDir(), t.id), t.cachesDir()
	t.prepared = sync.OnceValue(func() error { return t.prepare(spec) })
	return t
}

func (t *Task) scratchDir() string {
	if t.key.disposable {
		return filepath.Join(t.dir, "scratch")
	}
	return filepath.Join(t.runtime.scratch, t.key.name())
}

func (t *Task) cachesDir() string {
	if t.key.apart != "" {
		return filepath.Join(t.runtime.config.Caches, taskKey{workspace: t.key.name(), profile: t.key.apart}.name())
	}
	return filepath.Join(t.runtime.config.Caches, t.key.name())
}

func (t *Task) controlDir() string { return filepath.Join(t.dir, "control") }

func (t *Task) logPath() string { return filepath.Join(t.dir, "init.log") }

// prepare starts the task in the background. Its first view takes about as long as
// runc does, and is built meanwhile, since only its last step needs the container.
func (t *Task) prepare(spec Spec) error {
	runc, err := t.runtime.findRunc(spec)
	if err = cmp.Or(err, t.runtime.checkHelper()); err != nil {
		return err
	}
	if err := os.MkdirAll(t.controlDir(), 0o700); err != nil {
		return t.explain(protocol.Ready{}, err)
	}
	mounts := func() (int, error) {
		if <-t.booted; t.pid.Load() == 0 {
			return -1, errors.New("the task did not start")
		}
		return t.namespaces[0], nil
	}
	t.views = view.NewKeeper(&t.runtime.host, view.Task{Mounts: mounts, Dir: t.dir, Caches: t.caches, Disposable: t.key.disposable, Outdated: t.spares.drop})
	t.scratch = t.scratchDir()
	t.started = sync.OnceValue(func() error { return panics.Catch(func() error { return t.start(runc, spec) }) })
	go func() { _ = t.started() }() // Each command gets the error.
	if err := layerdir.Create(t.caches, layerdir.Owner{Workspace: t.key.workspace, Profile: t.key.profile, Agent: t.key.apart}); err != nil {
		slog.Warn("cannot note whose caches these are", "error", err)
	}
	return nil
}

func (t *Task) start(runc string, spec Spec) error {
	if err := t.explain(t.boot(runc, spec.NeverRoot)); err != nil {
		return err
	}
	return t.connect(spec)
}

// explain returns why init is not ready, or nil.
func (t *Task) explain(ready protocol.Ready, err error) error {
	switch {
	case ready.NoUserNamespaces:
		return UserNamespaceError(ready.Err())
	case err == nil && ready.Error == "":
		return nil
	case err == nil:
		err = ready.Err()
	}
	output, _ := os.ReadFile(t.logPath())
	cause := strings.Join(strings.Fields(err.Error()+" "+string(output)), " ")
	return fmt.Errorf("cannot start the sandbox (%s); run `clawrun stop` and try again, and `clawrun doctor` says more", cause)
}

// nonRootID is the user and group ID that root gets in a task with NeverRoot.
const nonRootID = 1000

func (t *Task) boot(runc string, neverRoot bool) (ready protocol.Ready, err error) {
	defer close(t.booted)
	containerd, err := t.runtime.engine()
	if err != nil {
		return ready, err
	}
	spec, err := oci.Task{Root: filepath.Join(t.dir, "root"), Scratch: t.scratch, Control: t.controlDir(), Init: t.runtime.config.Helper, Tools: t.runtime.self, UID: t.runtime.config.UID}.Spec()
	if err != nil {
		return ready, err
	}
	listener, err := ipc.Listen(filepath.Join(t.controlDir(), protocol.SocketName))
	if err != nil {
		return ready, err
	}
	defer listener.Close()
	pid, err := containerd.Run(engine.Task{
		ID: t.id, Spec: spec, Runc: runc, Log: t.logPath(),
		Labels: map[string]string{"clawrun.workspace": strings.ToValidUTF8(t.key.workspace, "?")},
	})
	if err == nil {
		t.cgroup, err = t.runtime.cgroups().Adopt(pid, t.id)
	}
	if err != nil {
		return ready, err
	}
	go func() {
		containerd.Wait(t.id)
		listener.Close()
		t.abandon()
		close(t.ended)
	}()
	socket, err := listener.Accept()
	if err != nil {
		return ready, errors.New("its init ended at once")
	}
	_ = os.Remove(filepath.Join(t.controlDir(), protocol.SocketName)) // Commands can see this directory, and must not find the socket.
	t.init = ipc.NewConn[protocol.Setup, protocol.Ready](socket)
	config := t.runtime.config
	setup := protocol.Setup{Version: protocol.Version, UID: config.UID, GID: config.GID, GuardProc: config.UID == 0, Tools: config.Tools, Files: config.Files}
	if neverRoot && setup.UID == 0 {
		setup.UID, setup.GID = nonRootID, nonRootID
	}
	if err := t.init.Send(setup); err != nil {
		return ready, err
	}
	if ready, t.namespaces, err = t.init.Receive(); err == nil && ready.Error == "" {
		t.pid.Store(int32(pid))
	}
	return ready, err
}

// connect gives a running task its network and its broker socket.
func (t *Task) connect(spec Spec) (err error) {
	rules := t.networkRules
	if t.network, err = network.Start(network.Config{Namespace: t.namespaces[1], Rules: rules, Services: spec.Services(), Unpublished: spec.Unpublished}); err != nil {
		return err
	}
	if t.broker, err = ipc.Listen(filepath.Join(t.controlDir(), filepath.Base(command.BrokerPath))); err != nil {
		return err
	}
	t.connected.Store(true)
	serve := t.runtime.config.Broker
	if serve == nil {
		serve = t.runtime.config.Desk
	}
	go t.broker.Serve(func(socket int) { go serve(t, socket) })
	t.tending.Go(t.tend)
	return nil
}

// proc returns the path of the task's /proc.
func (t *Task) proc() string { return fmt.Sprintf("/proc/%d/root/proc", t.pid.Load()) }

func (t *Task) stop() {
	defer close(t.stopped)
	if t.init != nil {
		t.spares.drop()
		t.init.Close()
	}
	containerd, err := t.runtime.engine()
	if err == nil {
		err = containerd.Remove(t.id)
	}
	if t.cgroup != nil {
		t.cgroup.Remove()
	}
	if t.broker != nil {
		t.broker.Close()
	}
	if t.network != nil {
		t.tending.Wait()
		t.network.Close()
	}
	if t.views != nil {
		t.views.Close()
	}
	ipc.CloseAll(t.namespaces)
	if err = errors.Join(err, safefs.RemoveTree(t.dir)); err != nil {
		slog.Warn("cannot stop a task", "task", t.id, "error", err)
	}
}
