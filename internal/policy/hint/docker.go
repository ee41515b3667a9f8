package hint

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

// findsNoEngine matches the complaints of Docker, Compose, Podman and Testcontainers. They need not have tried
// to connect, since the socket, the context and the user's plugins are all absent.
const findsNoEngine = `(?i)connect to (the )?(docker (daemon|api)|podman)|while fetching server API version|find a valid Docker environment|` +
	`find a working container runtime|rootless Docker not found|'(compose|buildx)' is not a docker command|unknown command: docker (compose|buildx)`

// docker explains a command that could not use a container engine. It is tried early, since granting only the socket would not be enough.
func (f Failure) docker() string {
	lower := strings.ToLower(f.Errors)
	complains := (strings.Contains(lower, "docker") || strings.Contains(lower, "podman") || strings.Contains(lower, "container runtime")) && f.match(findsNoEngine) != nil
	for _, denial := range slices.Backward(f.Denials) {
		socket := denial.Target
		if denial.Kind != reach.DeniedSocket || !slices.Contains([]string{"docker.sock", "podman.sock"}, path.Base(socket)) && (!complains || !strings.Contains(f.Errors, socket)) {
			continue
		}
		// Without a value the grant follows the user's context, which the command could not see.
		if !f.Docker && (socket == "/var/run/docker.sock" || socket == "/run/docker.sock") {
			socket = ""
		}
		return f.allow("blocked the container engine at "+denial.Target, api.GrantDocker, socket)
	}
	switch {
	case complains && !f.Docker:
		return f.allow("commands see no container engine, nor the user's Docker context and plugins", api.GrantDocker, "")
	case f.DockerLogins != "" && f.match(`(?i)pull access denied|no basic auth credentials|unauthorized: |requested access to the resource is denied`) != nil:
		return f.allow("took the registries' credentials out of "+f.DockerLogins+"; the user can pull or push the image outside clawrun", api.GrantPath, f.DockerLogins)
	default:
		return ""
	}
}
