package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	eventsapi "github.com/containerd/containerd/api/events"
	"github.com/containerd/containerd/api/types/runc/options"
	"github.com/containerd/containerd/v2/core/events"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/protobuf"
	"github.com/containerd/errdefs"
	"github.com/containerd/typeurl/v2"

	"clawrun/sandbox/internal/shim"
)

// runtimeName is the runtime of every container.
const runtimeName = "io.clawrun.runc.v1"

// taskRuntime is containerd's runtime plugin. The stock plugin starts its large shim
// twice and runc twice for each task, which took longer than all the rest of a first command.
type taskRuntime struct {
	dir, shim, shimLock string
	events              events.Publisher
	tasks               *runtime.NSMap[runtime.Task]
}

func (r *taskRuntime) ID() string { return runtimeName }

// Create writes the task's bundle. runc runs only when the task is started.
func (r *taskRuntime) Create(ctx context.Context, id string, wanted runtime.CreateOpts) (runtime.Task, error) {
	var runc options.Options
	if namespace, _ := namespaces.Namespace(ctx); namespace != Namespace || wanted.Runtime != runtimeName || wanted.RuntimeOptions == nil {
		return nil, fmt.Errorf("this containerd runs only clawrun's tasks: %w", errdefs.ErrNotImplemented)
	} else if err := typeurl.UnmarshalTo(wanted.RuntimeOptions, &runc); err != nil {
		return nil, err
	}
	t := &task{runtime: r, log: wanted.IO.Stderr, exited: make(chan struct{}), status: runtime.CreatedStatus}
	t.container = shim.Container{Runc: runc.BinaryName, Root: filepath.Join(r.dir, "runc"), Bundle: filepath.Join(r.dir, id), ID: id}
	if err := os.Mkdir(t.container.Bundle, 0o700); err != nil {
		return nil, err
	}
	err := os.WriteFile(filepath.Join(t.container.Bundle, "config.json"), wanted.Spec.GetValue(), 0o600)
	if err == nil {
		err = r.tasks.Add(ctx, t)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(t.container.Bundle))
	}
	r.publish(runtime.TaskCreateEventTopic, &eventsapi.TaskCreate{ContainerID: id, Bundle: t.container.Bundle})
	return t, nil
}

func (r *taskRuntime) Get(ctx context.Context, id string) (runtime.Task, error) {
	return r.tasks.Get(ctx, id)
}

func (r *taskRuntime) Tasks(ctx context.Context, all bool) ([]runtime.Task, error) {
	return r.tasks.GetAll(ctx, all)
}

// Delete removes a task that has ended or was never started.
func (r *taskRuntime) Delete(ctx context.Context, id string) (*runtime.Exit, error) {
	found, err := r.tasks.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	t := found.(*task)
	if err := t.delete(); err != nil {
		return nil, err
	}
	r.tasks.Delete(ctx, id)
	r.publish(runtime.TaskDeleteEventTopic, &eventsapi.TaskDelete{
		ContainerID: id, Pid: t.exit.Pid, ExitStatus: t.exit.Status, ExitedAt: protobuf.ToTimestamp(t.exit.Timestamp),
	})
	return &t.exit, nil
}

func (r *taskRuntime) publish(topic string, event events.Event) {
	_ = r.events.Publish(namespaces.WithNamespace(context.Background(), Namespace), topic, event) // Only `ctr events` listens.
}
