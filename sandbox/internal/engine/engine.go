// Package engine embeds containerd, with only the services that running and inspecting a task
// need. Its runtime plugin runs each task through package shim.
package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	containersapi "github.com/containerd/containerd/api/services/containers/v1"
	tasksapi "github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/v2/core/events"
	"github.com/containerd/containerd/v2/core/metadata"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/containerd/v2/plugins"
	"github.com/containerd/containerd/v2/plugins/services"
	"github.com/containerd/log"
	"github.com/containerd/plugin"
	"github.com/containerd/plugin/registry"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"

	"clawrun/internal/base/safefs"

	// Each of these registers plugins.
	_ "github.com/containerd/containerd/v2/plugins/events"
	_ "github.com/containerd/containerd/v2/plugins/services/containers"
	_ "github.com/containerd/containerd/v2/plugins/services/events"
	_ "github.com/containerd/containerd/v2/plugins/services/namespaces"
	_ "github.com/containerd/containerd/v2/plugins/services/tasks"
	_ "github.com/containerd/containerd/v2/plugins/services/version"
	_ "github.com/containerd/containerd/v2/plugins/services/warning"
)

// Namespace is the containerd namespace of every task.
const Namespace = "clawrun"

// registered names the plugins of containerd's that are started. A program that links the sandbox may have registered more.
var registered = map[string]bool{
	"io.containerd.event.v1.exchange": true, "io.containerd.warning.v1.deprecations": true,
	"io.containerd.service.v1.containers-service": true, "io.containerd.grpc.v1.containers": true,
	"io.containerd.service.v1.namespaces-service": true, "io.containerd.grpc.v1.namespaces": true,
	"io.containerd.service.v1.tasks-service": true, "io.containerd.grpc.v1.tasks": true,
	"io.containerd.grpc.v1.events": true, "io.containerd.grpc.v1.version": true,
}

// Engine is a running containerd.
type Engine struct {
	// Address is its gRPC socket.
	Address string

	handle   *safefs.Dir
	database *bbolt.DB
	server   *grpc.Server
	// These are the services themselves, so the daemon's own calls do not go through the socket.
	containers containersapi.ContainersClient
	tasks      tasksapi.TasksClient
}

// Start runs containerd with its state in dir, which must not be in use. Each task's shim is the
// program shim, and holds a shared lock on shimLock for as long as its task can be running.
func Start(dir, shim, shimLock string) (*Engine, error) {
	if err := errors.Join(log.SetLevel("error"), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	handle, err := safefs.Open(dir)
	if err != nil {
		return nil, err
	}
	e := &Engine{Address: filepath.Join(dir, "containerd.sock"), handle: handle, server: grpc.NewServer()}
	const longestSocketPath = 104
	if len(e.Address) > longestSocketPath {
		e.Address = fmt.Sprintf("/proc/%d/fd/%d/containerd.sock", os.Getpid(), handle.FD())
	}
	if err = e.load(&taskRuntime{dir: dir, shim: shim, shimLock: shimLock, tasks: runtime.NewNSMap[runtime.Task]()}); err == nil {
		err = e.listen()
	}
	if err != nil {
		e.Close()
		return nil, fmt.Errorf("start containerd: %w", err)
	}
	return e, nil
}

// load starts the plugins, each after those that it requires.
func (e *Engine) load(tasks *taskRuntime) error {
	wanted := plugin.Registry{
		{Type: plugins.MetadataPlugin, ID: "bolt", InitFn: func(ic *plugin.InitContext) (any, error) { return e.openMetadata(ic.Context) }},
		{Type: plugins.RuntimePluginV2, ID: "task", Requires: []plugin.Type{plugins.EventPlugin}, InitFn: func(ic *plugin.InitContext) (any, error) {
			exchange, err := ic.GetSingle(plugins.EventPlugin)
			tasks.events, _ = exchange.(events.Publisher)
			return tasks, err
		}},
	}
	for _, registration := range registry.Graph(func(r *plugin.Registration) bool { return !registered[r.URI()] }) {
		if registered[registration.URI()] {
			wanted = append(wanted, &registration)
		}
	}
	loaded := plugin.NewPluginSet()
	for _, registration := range wanted.Graph(func(*plugin.Registration) bool { return false }) {
		ic := plugin.NewContext(context.Background(), loaded, nil)
		ic.Config = registration.Config
		started := registration.Init(ic)
		instance, err := started.Instance()
		if service, ok := instance.(interface{ Register(*grpc.Server) error }); ok && err == nil {
			err = service.Register(e.server)
		}
		if err := errors.Join(err, loaded.Add(started)); err != nil {
			return fmt.Errorf("%s: %w", registration.URI(), err)
		}
		switch registration.ID {
		case services.ContainersService:
			e.containers = instance.(containersapi.ContainersClient)
		case services.TasksService:
			e.tasks = instance.(tasksapi.TasksClient)
		}
	}
	return nil
}

// openMetadata keeps the containers' records in memory, since none of them outlives the daemon.
// There are no images, and so there is no content store and no snapshotter.
func (e *Engine) openMetadata(ctx context.Context) (_ *metadata.DB, err error) {
	inMemory := func(name string, _ int, _ os.FileMode) (*os.File, error) {
		fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
		return os.NewFile(uintptr(fd), name), err
	}
	if e.database, err = bbolt.Open("containerd", 0o600, &bbolt.Options{OpenFile: inMemory, NoSync: true, NoGrowSync: true}); err != nil {
		return nil, err
	}
	records := metadata.NewDB(e.database, nil, nil)
	return records, records.Init(ctx)
}

func (e *Engine) listen() error {
	listener, err := net.Listen("unix", e.Address)
	if err != nil {
		return err
	}
	go func() { _ = e.server.Serve(listener) }() // It returns at Close.
	return os.Chmod(e.Address, 0o600)
}

// Close stops containerd. Remove its tasks first.
func (e *Engine) Close() {
	e.server.Stop()
	if e.database != nil {
		_ = e.database.Close()
	}
	e.handle.Close()
}
