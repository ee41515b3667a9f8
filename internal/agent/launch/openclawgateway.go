package launch

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/format/json5"
)

// reachOpenClawGateway lets a client connect to the gateway. The gateway runs a client's turns, so one that runs outside is refused for them.
func (s *Start) reachOpenClawGateway(c openClawSettings) error {
	first, _ := c.subcommand()
	asksForTurns := slices.Contains([]string{"", "agent", "tui", "acp", "resume"}, first) && !slices.ContainsFunc(c.spec.Argv, func(arg string) bool {
		return slices.Contains([]string{"-h", "--help", "-V", "--version"}, arg)
	})
	remote := c.option("--url") + c.spec.Getenv("OPENCLAW_GATEWAY_URL")
	if remote == "" && c.At("gateway", "mode").Text() == "remote" {
		remote = c.expand(c.At("gateway", "remote", "url"))
	}
	if rest, isSocket := strings.CutPrefix(remote, "ws"); isSocket {
		if s.reach("http" + rest); asksForTurns {
			s.Notes = append(s.Notes, "this is only a client: the gateway that it names runs the turns, and they are confined only if `clawrun agent` started that gateway")
		}
		return nil
	}
	port := c.gatewayPort()
	if asksForTurns && listens(port) && !c.gatewayIsInside() {
		return fmt.Errorf("the gateway on port %d would run these turns, and `clawrun agent` did not start it; "+
			"stop it and run `clawrun agent openclaw gateway`, or for its service run `clawrun setup openclaw --service`", port)
	}
	s.reach(fmt.Sprint("http://127.0.0.1:", port))
	return nil
}

// gatewayIsInside reads the gateway's lock, which names the settings that it started with.
func (c *openClawSettings) gatewayIsInside() bool {
	text, _ := os.ReadFile(fmt.Sprintf("%s/tmp/openclaw-%d/gateway.state.lock", c.state, os.Getuid()))
	lock, _ := json5.Parse(string(text))
	return lock.At("configPath").Text() == openClawConfig
}

func listens(port int) bool {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(socket) }()
	return unix.Connect(socket, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}
