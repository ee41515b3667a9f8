package hint

import (
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

func TestDockerHints(t *testing.T) {
	const cannot = "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?"
	denied := func(socket string) []reach.Denial { return []reach.Denial{{Kind: reach.DeniedSocket, Target: socket}} }
	for _, c := range []struct {
		obstacles    api.Obstacles
		errors, want string
	}{
		{api.Obstacles{Denials: denied("/var/run/docker.sock")}, "", "`clawrun allow docker` in this workspace, outside clawrun, but that is a way out of the sandbox: with it, a command has the power of root"},
		{api.Obstacles{Denials: denied("/run/user/7/podman/podman.sock")}, "", "`clawrun allow docker /run/user/7/podman/podman.sock`"},
		{api.Obstacles{Denials: denied("/var/run/docker.sock"), Docker: true}, cannot, "`clawrun allow docker /var/run/docker.sock`"},
		{api.Obstacles{}, cannot, "`clawrun allow docker`"},
		{api.Obstacles{}, "docker: 'compose' is not a docker command.", "`clawrun allow docker`"},
		{api.Obstacles{}, "Error: Could not find a working container runtime strategy", "`clawrun allow docker`"},
		{api.Obstacles{Docker: true}, cannot, ""},
		{api.Obstacles{Denials: denied("/run/postgresql/.s.PGSQL.5432")}, "", ""},
		{api.Obstacles{Docker: true, DockerLogins: "/h/.docker/config.json"}, "pull access denied for private", "`clawrun allow path /h/.docker/config.json`"},
		{api.Obstacles{Docker: true}, "pull access denied for private", ""},
	} {
		if got := (Failure{Obstacles: c.obstacles, Errors: c.errors}).docker(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
