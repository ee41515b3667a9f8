package access

import (
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/grants"
	"clawrun/sandbox/command"
)

func TestDockersVariablesNameAnEngineOnlyIfTheUserHasNot(t *testing.T) {
	for _, c := range []struct{ socket, given, docker, podman string }{
		{socket: "/var/run/docker.sock"},
		{socket: "/run/user/7/docker.sock", docker: "unix:///run/user/7/docker.sock"},
		{socket: "/p/podman.sock", docker: "unix:///p/podman.sock", podman: "unix:///p/podman.sock"},
		{socket: "/run/user/7/docker.sock", given: "DOCKER_HOST=tcp://far:2376", docker: "tcp://far:2376"},
		{socket: "/run/user/7/docker.sock", given: "DOCKER_CONTEXT=gone"},
	} {
		user := command.Spec{Env: []string{"HOME=" + t.TempDir(), c.given}}
		plan := Plan{Command: command.Spec{Env: []string{user.Env[0], c.given}}}
		plan.Sandbox.Files.Programs = map[string]string{}
		plan.offerDocker(grants.List{{Kind: api.GrantDocker, Value: c.socket}}, user.Getenv)
		if plan.Command.Getenv("DOCKER_HOST") != c.docker || plan.Command.Getenv("CONTAINER_HOST") != c.podman {
			t.Errorf("%+v gives %q", c, plan.Command.Env)
		}
	}
}
