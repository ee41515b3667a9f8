package sandbox

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"clawrun/internal/ipc"
	"clawrun/sandbox/internal/engine"
	"clawrun/sandbox/internal/protocol"
)

// Task is a warm container: the PID, IPC, UTS and network namespaces and the
// scratch directories that one workspace's commands share.
type Task struct {
	runtime *Runtime
	view    view
	id, dir string
	started func() error
	pid     atomic.Int32 // of init, once it is ready
	init    *ipc.Conn[protocol.Setup, protocol.Ready]
	ended   chan struct{}

	// Guarded by the runtime's lock.
	hostMounts string
	workspace  os.FileInfo
	users      int
	idle       *time.Timer
}

func (r *Runtime) newTask(v view, spec Spec) *Task {
	t := &Task{runtime: r, view: v, id: fmt.Sprintf("clawrun-%s-%08x", v.name(), rand.Uint32()), ended: make(chan struct{})}
	t.dir = filepath.Join(r.tasksDir(), t.id)
	t.started = sync.OnceValue(func() error { return t.start(spec) })
	return t
}

func (t *Task) controlDir() string { return filepath.Join(t.dir, "control") }

func (t *Task) logPath() string { return filepath.Join(t.dir, "init.log") }

func (t *Task) start(spec Spec) error {
	runc, err := t.runtime.findRunc(spec)
	if err != nil {
		return err
	}
	ready, err := t.boot(runc)
	switch {
	case ready.NoUserNamespaces:
		return UserNamespaceError(errors.New(ready.Error))
	case err == nil && ready.Error == "":
		return nil
	case err == nil:
		err = errors.New(ready.Error)
	}
	output, _ := os.ReadFile(t.logPath())
	cause := strings.Join(strings.Fields(err.Error()+" "+string(output)), " ")
	return fmt.Errorf("cannot start the sandbox (%s); run `clawrun stop` and try again, and in a container see \"Requirements\" in clawrun's README", cause)
}

func (t *Task) boot(runc string) (ready protocol.Ready, err error) {
	containerd, err := t.runtime.engine()
	if err != nil {
		return ready, err
	}
	if err := os.MkdirAll(t.controlDir(), 0o700); err != nil {
		return ready, err
	}
	spec, err := t.ociSpec()
	if err != nil {
		return ready, err
	}
	listener, err := ipc.Listen(filepath.Join(t.controlDir(), protocol.SocketName))
	if err != nil {
		return ready, err
	}
	defer listener.Close()
	pid, err := containerd.Run(engine.Task{
		ID: t.id, Spec: spec, Shim: t.runtime.self, Runc: runc, Log: t.logPath(),
		Labels: map[string]string{"clawrun.workspace": strings.ToValidUTF8(t.view.workspace, "?")},
	})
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
	t.init = ipc.NewConn[protocol.Setup, protocol.Ready](socket)
	config := t.runtime.config
	if err := t.init.Send(protocol.Setup{
		Version: protocol.Version, UID: config.UID, GID: config.GID, Hidden: config.Hidden,
		Workspace: t.view.workspace, Home: t.view.home, GuardProc: config.UID == 0,
	}); err != nil {
		return ready, err
	}
	if ready, _, err = t.init.Receive(); err == nil && ready.Error == "" {
		t.pid.Store(int32(pid))
	}
	return ready, err
}

func (t *Task) stop() {
	if t.init != nil {
		t.init.Close()
	}
	containerd, err := t.runtime.engine()
	if err == nil {
		err = containerd.Remove(t.id)
	}
	if err = errors.Join(err, os.RemoveAll(t.dir)); err != nil {
		log.Printf("stop task %s: %v", t.id, err)
	}
}
