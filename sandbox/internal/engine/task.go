package engine

import (
	"context"
	"errors"
	"time"

	containersapi "github.com/containerd/containerd/api/services/containers/v1"
	tasksapi "github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/api/types/runc/options"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Task is a container to run through runc.
type Task struct {
	ID     string
	Spec   *specs.Spec
	Labels map[string]string
	Runc   string // This is the program's path.
	Log    string // This file gets init's output.
}

func callContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(namespaces.WithNamespace(context.Background(), Namespace), time.Minute)
}

// Run starts a task, and returns its init's PID. After a failure, Remove it.
func (e *Engine) Run(task Task) (int, error) {
	ctx, cancel := callContext()
	defer cancel()
	spec, err := typeurl.MarshalAnyToProto(task.Spec)
	if err != nil {
		return 0, err
	}
	runc, err := typeurl.MarshalAnyToProto(&options.Options{BinaryName: task.Runc})
	if err != nil {
		return 0, err
	}
	if _, err := e.containers.Create(ctx, &containersapi.CreateContainerRequest{Container: &containersapi.Container{
		ID: task.ID, Spec: spec, Labels: task.Labels,
		Runtime: &containersapi.Container_Runtime{Name: runtimeName, Options: runc},
	}}); err != nil {
		return 0, plain(err)
	}
	if _, err := e.tasks.Create(ctx, &tasksapi.CreateTaskRequest{ContainerID: task.ID, Stdout: task.Log, Stderr: task.Log}); err != nil {
		return 0, plain(err)
	}
	started, err := e.tasks.Start(ctx, &tasksapi.StartRequest{ContainerID: task.ID})
	return int(started.GetPid()), plain(err)
}

// Wait returns once a task's init, and so every process of the task, has ended.
func (e *Engine) Wait(id string) {
	_, _ = e.tasks.Wait(namespaces.WithNamespace(context.Background(), Namespace), &tasksapi.WaitRequest{ContainerID: id})
}

// Remove kills a task and deletes it with its container, however far it got.
func (e *Engine) Remove(id string) error {
	ctx, cancel := callContext()
	defer cancel()
	if _, err := e.tasks.Kill(ctx, &tasksapi.KillRequest{ContainerID: id, Signal: uint32(unix.SIGKILL)}); err == nil {
		_, _ = e.tasks.Wait(ctx, &tasksapi.WaitRequest{ContainerID: id}) // If waiting failed, Delete reports it.
	}
	_, taskErr := e.tasks.Delete(ctx, &tasksapi.DeleteTaskRequest{ContainerID: id})
	_, containerErr := e.containers.Delete(ctx, &containersapi.DeleteContainerRequest{ID: id})
	return errors.Join(unlessGone(taskErr), unlessGone(containerErr))
}

func unlessGone(err error) error {
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return plain(err)
}

// plain drops gRPC's framing from a message.
func plain(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(status.Convert(err).Message())
}
