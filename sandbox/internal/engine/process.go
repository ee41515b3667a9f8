package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	eventsapi "github.com/containerd/containerd/api/events"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/containerd/v2/pkg/protobuf"
	"github.com/containerd/containerd/v2/pkg/protobuf/types"
	"github.com/containerd/errdefs"

	"clawrun/sandbox/internal/shim"
)

// task is a task as containerd's task service uses it.
type task struct {
	initOnly
	runtime   *taskRuntime
	container shim.Container
	log       string
	exited    chan struct{}

	mu     sync.Mutex
	status runtime.Status
	shim   *shim.Process // This is nil unless the task has started.
	exit   runtime.Exit  // It does not change once exited is closed.
}

func (t *task) ID() string        { return t.container.ID }
func (t *task) Namespace() string { return Namespace }

func (t *task) PID(ctx context.Context) (uint32, error) {
	state, err := t.State(ctx)
	return state.Pid, err
}

func (t *task) State(context.Context) (runtime.State, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return runtime.State{Status: t.status, Pid: t.exit.Pid, ExitStatus: t.exit.Status, ExitedAt: t.exit.Timestamp, Stdout: t.log, Stderr: t.log}, nil
}

// expect is called with the lock held.
func (t *task) expect(status runtime.Status, word string) error {
	if t.status != status {
		return fmt.Errorf("task %s is not %s: %w", t.ID(), word, errdefs.ErrFailedPrecondition)
	}
	return nil
}

func (t *task) Start(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.expect(runtime.CreatedStatus, "new"); err != nil {
		return err
	}
	log, err := os.OpenFile(t.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	if t.shim, err = shim.Start(ctx, t.runtime.shim, t.runtime.shimLock, t.container, log); err != nil {
		return err
	}
	t.status, t.exit.Pid = runtime.RunningStatus, uint32(t.shim.PID)
	t.runtime.publish(runtime.TaskStartEventTopic, &eventsapi.TaskStart{ContainerID: t.ID(), Pid: t.exit.Pid})
	go func() {
		status := t.shim.Wait()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.ended(status)
	}()
	return nil
}

// ended is called with the lock held.
func (t *task) ended(status uint32) {
	t.status, t.exit.Status, t.exit.Timestamp = runtime.StoppedStatus, status, time.Now()
	close(t.exited)
	t.runtime.publish(runtime.TaskExitEventTopic, &eventsapi.TaskExit{
		ContainerID: t.ID(), ID: t.ID(), Pid: t.exit.Pid, ExitStatus: status, ExitedAt: protobuf.ToTimestamp(t.exit.Timestamp),
	})
}

func (t *task) Wait(ctx context.Context) (*runtime.Exit, error) {
	select {
	case <-t.exited:
		return &t.exit, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Kill signals init. SIGKILL so ends every process of the task.
func (t *task) Kill(_ context.Context, signal uint32, all bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if all && syscall.Signal(signal) != syscall.SIGKILL {
		return errInitOnly
	}
	if t.status != runtime.RunningStatus && t.status != runtime.PausedStatus {
		return fmt.Errorf("task %s has no process: %w", t.ID(), errdefs.ErrNotFound)
	}
	if err := t.shim.Signal(syscall.Signal(signal)); err != nil && !errors.Is(err, syscall.ESRCH) {
		return err
	}
	if t.status == runtime.PausedStatus && syscall.Signal(signal) == syscall.SIGKILL {
		t.container.Thaw()
	}
	return nil
}

func (t *task) delete() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.status == runtime.CreatedStatus {
		t.ended(0)
	}
	if t.status == runtime.DeletedStatus {
		return nil
	} else if err := t.expect(runtime.StoppedStatus, "stopped"); err != nil {
		return err
	}
	t.status = runtime.DeletedStatus
	var err error
	if t.shim != nil {
		err = t.shim.Close()
	}
	return errors.Join(err, os.RemoveAll(t.container.Bundle))
}

func (t *task) Pause(context.Context) error {
	return t.change("pause", runtime.RunningStatus, "running", runtime.PausedStatus)
}

func (t *task) Resume(context.Context) error {
	return t.change("resume", runtime.PausedStatus, "paused", runtime.RunningStatus)
}

func (t *task) change(verb string, from runtime.Status, fromWord string, to runtime.Status) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.expect(from, fromWord); err != nil {
		return err
	}
	if _, err := t.container.Ask(verb); err != nil {
		return err
	}
	t.status = to
	return nil
}

func (t *task) Pids(context.Context) ([]runtime.ProcessInfo, error) {
	listed, err := t.container.Ask("ps", "--format", "json")
	if err != nil {
		return nil, err
	}
	var pids []uint32
	err = json.Unmarshal(listed, &pids)
	processes := make([]runtime.ProcessInfo, len(pids))
	for i, pid := range pids {
		processes[i].Pid = pid
	}
	return processes, err
}

var errInitOnly = fmt.Errorf("clawrun starts, limits and signals this task's commands itself: %w", errdefs.ErrNotImplemented)

// initOnly refuses the calls that would go behind the daemon's back, or that need streams which init lacks.
type initOnly struct{}

func (initOnly) Exec(context.Context, string, runtime.ExecOpts) (runtime.ExecProcess, error) {
	return nil, errInitOnly
}

func (initOnly) Process(_ context.Context, id string) (runtime.ExecProcess, error) {
	return nil, fmt.Errorf("process %s: %w", id, errdefs.ErrNotFound)
}

func (initOnly) Update(context.Context, *types.Any, map[string]string) error { return errInitOnly }
func (initOnly) Checkpoint(context.Context, string, *types.Any) error        { return errInitOnly }
func (initOnly) Stats(context.Context) (*types.Any, error)                   { return nil, errInitOnly }
func (initOnly) ResizePty(context.Context, runtime.ConsoleSize) error        { return errInitOnly }
func (initOnly) CloseIO(context.Context) error                               { return errInitOnly }
