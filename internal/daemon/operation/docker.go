package operation

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot"
)

// engineClients are the programs that can have a container mount the workspace.
var engineClients = []string{"docker", "docker-compose", "podman", "podman-compose", "podman-remote"}

// usesEngine reports whether the command should be live because a container would see the real workspace, and not its overlay.
func (c *execution) usesEngine() bool {
	return c.Plan.Engines != nil && (c.text.Matches(engineClients) || c.service.LiveCommands.Knows(c.engineKey()))
}

// engineKey differs from the key of a server, whose writes are committed while it runs.
func (c *execution) engineKey() string { return "engine-" + c.key() }

// engineAt returns the granted engine that a contact leads to, or "".
func (c *execution) engineAt(contact string) string {
	for _, socket := range c.Plan.Engines {
		if path.IsAbs(contact) && safefs.Resolve(contact, safefs.FileType).Path == safefs.Resolve(socket, safefs.FileType).Path {
			return socket
		}
	}
	return ""
}

// markEngines renames the contacts that are engines, and puts them first, where no limit cuts them off.
func (c *execution) markEngines(contacts []string) []string {
	var engines, others []string
	for _, contact := range contacts {
		if socket := c.engineAt(contact); socket == "" {
			others = append(others, contact)
		} else if !slices.Contains(engines, api.EngineContact+socket) {
			engines = append(engines, api.EngineContact+socket)
		}
	}
	return append(engines, others...)
}

// adviseOnEngines says where a command that used an engine may have fared otherwise than in a plain shell.
func (c *execution) adviseOnEngines(ran outcome, op snapshot.Operation) {
	if c.Plan.Engines == nil {
		return
	}
	contacts := c.Contacts()
	if len(contacts) == 0 || !api.IsEngine(contacts[0]) {
		return
	}
	// Commands have the groups that the user had when the daemon started.
	if socket := strings.TrimPrefix(contacts[0], api.EngineContact); ran.Code != 0 && errors.Is(unix.Access(socket, unix.W_OK), unix.EACCES) {
		c.notices.tell("commands may not open " + socket + ", since clawrun's daemon was started without its group; the user runs `clawrun stop`, and then starts clawrun from a login that has the group")
		return
	}
	for _, source := range mountSources(c.text.Words) {
		if c.Tmp().Covers(source) {
			c.notices.tell("a container mounts the host's " + display.Word(source) + ", not the one that commands see, since they have a /tmp of their own; keep what a container needs in the workspace")
			break
		}
	}
	if c.Request.DryRun {
		c.notices.tell("even a dry run keeps what Docker did: " + api.BeyondHistory)
	} else if c.Staged && op.Summary != (snapshot.Summary{}) {
		line := "this command's writes were staged, so a container that mounts the workspace did not see them"
		if c.couldBeLive() {
			c.service.LiveCommands.Learn(c.engineKey())
			line += "; from now on it runs live, and containers will"
		} else {
			line += "; write the files in one command, and start the container in the next"
		}
		c.notices.tell(line)
	}
}

var (
	volumeOption = regexp.MustCompile(`^(?:-v|--volume)[= ]?(/[^:]*):`)
	mountOption  = regexp.MustCompile(`^--mount[= ](?:.*,)?(?:source|src)=(/[^,]*)`)
)

// mountSources returns the absolute paths that a command's words ask an engine to mount.
func mountSources(words []string) (sources []string) {
	for i, word := range words {
		if i+1 < len(words) && slices.Contains([]string{"-v", "--volume", "--mount"}, word) {
			word += " " + words[i+1]
		}
		for _, option := range []*regexp.Regexp{volumeOption, mountOption} {
			if found := option.FindStringSubmatch(word); found != nil {
				sources = append(sources, path.Clean(found[1]))
			}
		}
	}
	return sources
}
