package verbs

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/docker"
)

// engineSocket reads a path, or an address as DOCKER_HOST has it.
func (g granting) engineSocket(written string) (string, error) {
	socket := strings.TrimPrefix(written, "unix://")
	if strings.Contains(socket, "://") {
		return "", errors.New("is not a socket on this machine; name one, as in `clawrun allow docker " + docker.SystemSocket +
			"`, or for an engine on TCP use `clawrun allow port` or `clawrun allow address`")
	}
	return g.absolute(socket)
}

// usersEngine returns the address of the engine that the user has chosen, or else of the first that is there.
func usersEngine() (string, error) {
	settings := docker.Read(os.Getenv)
	if chosen, err := settings.Chosen(); err != nil {
		return "", fmt.Errorf("%w; choose one with `docker context use`, or name the socket after `clawrun allow docker`", err)
	} else if chosen != "" {
		return chosen, nil
	} else if podman := os.Getenv("CONTAINER_HOST"); podman != "" {
		return podman, nil
	}
	usual, closed := settings.UsualSockets(os.Getuid()), ""
	for _, socket := range usual {
		switch {
		case safefs.FileType(safefs.Resolve(socket, safefs.FileType).Path) != unix.S_IFSOCK:
		case unix.Access(socket, unix.W_OK) == nil:
			return socket, nil
		case closed == "":
			closed = socket
		}
	}
	if closed != "" {
		return closed, nil // The check of the grant says why it is of no use.
	}
	return "", fmt.Errorf("found no engine's socket at %s; start Docker, or for Podman run `systemctl --user enable --now podman.socket`, or name the socket after `clawrun allow docker`",
		strings.Join(usual, ", "))
}

// checkEngine makes sure that the user could use an engine's socket outside clawrun.
func checkEngine(socket string) error {
	switch err := unix.Access(socket, unix.W_OK); {
	case errors.Is(err, unix.EACCES):
		return fmt.Errorf("you may not open %s, so neither could a command; join its group, as with `sudo usermod -aG docker $USER`, log in again, and run `clawrun stop`", socket)
	case safefs.FileType(safefs.Resolve(socket, safefs.FileType).Path) != unix.S_IFSOCK:
		return fmt.Errorf("there is no socket at %s; start the engine, or name its socket after `clawrun allow docker`", socket)
	default:
		return nil
	}
}
