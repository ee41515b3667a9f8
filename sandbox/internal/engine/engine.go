// Package engine embeds containerd, with only the plugins that running a task needs.
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	containersapi "github.com/containerd/containerd/api/services/containers/v1"
	tasksapi "github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/v2/cmd/containerd/server"
	"github.com/containerd/containerd/v2/cmd/containerd/server/config"
	"github.com/containerd/containerd/v2/version"
	"github.com/containerd/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"clawrun/internal/base/safefs"

	// Each of these registers a plugin.
	_ "github.com/containerd/containerd/v2/core/runtime/v2"
	_ "github.com/containerd/containerd/v2/plugins/content/local/plugin"
	_ "github.com/containerd/containerd/v2/plugins/events"
	_ "github.com/containerd/containerd/v2/plugins/metadata"
	_ "github.com/containerd/containerd/v2/plugins/server/grpc"
	_ "github.com/containerd/containerd/v2/plugins/server/ttrpc"
	_ "github.com/containerd/containerd/v2/plugins/services/containers"
	_ "github.com/containerd/containerd/v2/plugins/services/events"
	_ "github.com/containerd/containerd/v2/plugins/services/namespaces"
	_ "github.com/containerd/containerd/v2/plugins/services/tasks"
	_ "github.com/containerd/containerd/v2/plugins/services/version"
	_ "github.com/containerd/containerd/v2/plugins/services/warning"
	_ "github.com/containerd/containerd/v2/plugins/snapshots/native/plugin"
)

// Namespace is the containerd namespace of every task.
const Namespace = "clawrun"

// Engine is a running containerd.
type Engine struct {
	// Address is its gRPC socket.
	Address string

	dir        string
	handle     *safefs.Dir
	server     *server.Server
	conn       *grpc.ClientConn
	containers containersapi.ContainersClient
	tasks      tasksapi.TasksClient
}

// Start runs containerd with its state in dir, which must not be in use. Each
// shim holds a shared lock on shimLock for as long as its task can be running.
func Start(dir, shimLock string) (*Engine, error) {
	if err := errors.Join(log.SetLevel("error"), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	handle, err := safefs.Open(dir)
	if err != nil {
		return nil, err
	}
	// A socket's path must be short, and a shim's socket needs 65 bytes for its name alone.
	shortDir := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), handle.FD())
	e := &Engine{Address: filepath.Join(dir, "containerd.sock"), dir: dir, handle: handle}
	const longestSocketPath = 104
	if len(e.Address) > longestSocketPath {
		e.Address = shortDir + "/containerd.sock"
	}
	type settings = map[string]any // containerd takes its TOML settings in this form.
	configuration := &config.Config{
		Version: version.ConfigVersion,
		Root:    filepath.Join(dir, "root"),
		State:   filepath.Join(dir, "state"),
		// The shim's task service is linked into this binary too.
		DisabledPlugins: []string{shimPlugin},
		RequiredPlugins: []string{"io.containerd.grpc.v1.tasks", "io.containerd.server.v1.grpc", "io.containerd.server.v1.ttrpc"},
		Plugins: settings{
			"io.containerd.server.v1.grpc":  settings{"address": e.Address},
			"io.containerd.server.v1.ttrpc": settings{"address": shortDir + "/ttrpc.sock"},
			// Nothing here outlives the daemon, so none of it needs syncing.
			"io.containerd.metadata.v1.bolt": settings{"no_sync": true},
			"io.containerd.shim.v1.manager": settings{
				"socket_dir": shortDir + "/s",
				"env":        []string{daemonVariable + "=" + strconv.Itoa(os.Getpid()), lockVariable + "=" + shimLock},
			},
		},
	}
	if err := e.serve(configuration); err != nil {
		e.Close()
		return nil, fmt.Errorf("start containerd: %w", err)
	}
	return e, nil
}

func (e *Engine) serve(configuration *config.Config) (err error) {
	if err := server.CreateTopLevelDirectories(configuration); err != nil {
		return err
	}
	if e.server, err = server.New(context.Background(), configuration); err != nil {
		return err
	}
	if err := e.server.Start(context.Background()); err != nil {
		return err
	}
	socket := "unix://" + e.handle.ProcPath() + "/containerd.sock"
	if e.conn, err = grpc.NewClient(socket, grpc.WithTransportCredentials(insecure.NewCredentials())); err != nil {
		return err
	}
	e.containers, e.tasks = containersapi.NewContainersClient(e.conn), tasksapi.NewTasksClient(e.conn)
	return nil
}

// Close stops containerd. Remove its tasks first.
func (e *Engine) Close() {
	if e.conn != nil {
		_ = e.conn.Close()
	}
	if e.server != nil {
		e.server.Stop()
	}
	e.handle.Close()
}
