package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Process is the agent's own process. It runs outside the sandbox, so no command can change what it was started with.
type Process struct {
	// ID is the same for no other process, even after a reboot.
	ID   string
	Argv []string
}

// Process returns the hook's nearest ancestor that is not a shell which the agent started for it.
func (e Event) Process() Process {
	const parentField, startField = 1, 19 // These count from the first field after the name.
	for pid := fmt.Sprint(os.Getppid()); ; {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) <= startField {
			return Process{}
		}
		argv := strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
		isShell := slices.Contains([]string{"sh", "bash", "dash", "zsh", "fish"}, filepath.Base(argv[0]))
		if !isShell || len(argv) > 1 && filepath.Base(argv[1]) == string(e.Agent) {
			boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
			return Process{ID: fmt.Sprintf("%s %s %s", boot, pid, fields[startField]), Argv: argv}
		}
		pid = fields[parentField]
	}
}

// values returns what follows each use of a flag. If it takes a list, that runs up to the next flag.
func (p Process) values(flag string, takesList bool) (found []string) {
	taking := false
	for _, argument := range p.Argv {
		switch name, value, joined := strings.Cut(argument, "="); {
		case argument == "--":
			return found
		case name == flag && joined:
			found, taking = append(found, value), false
		case strings.HasPrefix(argument, "-"):
			taking = argument == flag
		case taking:
			found, taking = append(found, argument), takesList
		}
	}
	return found
}
