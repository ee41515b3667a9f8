package access

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/docker"
	"clawrun/internal/policy/grants"
)

// dockerSettings is where commands find a copy of ~/.docker, which stays hidden. It must not lie in
// api.AgentDir, whose presence tells clawrun that it runs in a whole agent.
const dockerSettings = "/.clawrun-docker"

// offerDocker gives a command the granted engines' sockets, and the user's settings for them.
func (p *Plan) offerDocker(granted grants.List, getenv func(string) string) {
	if p.Engines = granted.Values(api.GrantDocker); p.Engines == nil {
		return
	}
	files, spec, settings := &p.Sandbox.Files, &p.Command, docker.Read(getenv)
	files.Sockets = append(files.Sockets, p.Engines...)
	withCredentials := safefs.WithinAny(settings.File(), files.Readable)
	if !withCredentials && settings.HasLogins() {
		p.DockerLogins = settings.File()
	}
	for name, content := range settings.Files(withCredentials) {
		files.Programs[path.Join(dockerSettings, name)] = content
	}
	if path.IsAbs(settings.Dir) && safefs.FileType(settings.Plugins()) != 0 {
		files.Readable = append(files.Readable, settings.Plugins())
	}
	if spec.Getenv("DOCKER_CONFIG") == getenv("DOCKER_CONFIG") {
		spec.Setenv("DOCKER_CONFIG", dockerSettings)
	}
	setUnlessSet := func(name, value string) {
		if spec.Getenv(name) == "" {
			spec.Setenv(name, value)
		}
	}
	setUnlessSet("BUILDX_CONFIG", "/var/tmp/clawrun-buildx") // buildx fails unless it can write there.
	// The user's own choice stands even if it is not granted, or a command would act on another engine than they expect.
	if chosen, err := settings.Chosen(); chosen == "" && err == nil && !slices.Contains(p.Engines, docker.SystemSocket) {
		setUnlessSet("DOCKER_HOST", "unix://"+p.Engines[0])
	}
	// Without this, podman would try to start containers itself.
	if at := slices.IndexFunc(p.Engines, func(socket string) bool { return strings.Contains(path.Base(socket), "podman") }); at >= 0 {
		setUnlessSet("CONTAINER_HOST", "unix://"+p.Engines[at])
	}
}

// publishedBy returns a function that asks the engines whether a container has published a port, or nil if there are none.
func publishedBy(engines []string) func(port uint16) bool {
	if len(engines) == 0 {
		return nil
	}
	return func(port uint16) bool {
		return slices.ContainsFunc(engines, func(socket string) bool {
			ports, err := publishedPorts(socket)
			if err != nil {
				slog.Warn("cannot ask the container engine for its ports", "socket", socket, "error", err)
			}
			return slices.Contains(ports, port)
		})
	}
}

func publishedPorts(socket string) ([]uint16, error) {
	const patience = 5 * time.Second
	conn, err := net.DialTimeout("unix", socket, patience)
	if err != nil {
		return nil, nil //nolint:nilerr // An engine that is not running publishes nothing.
	}
	defer func() { _ = conn.Close() }()
	client := http.Client{
		Timeout:   patience,
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }},
	}
	answer, err := client.Get("http://docker/containers/json")
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return nil, errors.New(answer.Status)
	}
	return docker.LoopbackPorts(answer.Body)
}
