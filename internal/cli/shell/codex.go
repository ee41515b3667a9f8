package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
)

// runForCodex tells Codex's commands from its hooks and MCP servers, which it starts with the same shells.
// A command has Codex's mark, and no pipe for its input. The model can choose neither, and either is enough.
func (s standIn) runForCodex() (int, error) {
	switch name := filepath.Base(s.path); {
	case name == "bwrap":
		return s.replaceCodexSandbox()
	case os.Getenv("CODEX_THREAD_ID") != "", takesLine(s.args) && !readsPipe():
		return new(runOptions).runCodexShell(name, s.args)
	default:
		return s.runReal()
	}
}

func readsPipe() bool {
	var input unix.Stat_t
	return unix.Fstat(0, &input) == nil && slices.Contains([]uint32{unix.S_IFIFO, unix.S_IFSOCK}, input.Mode&unix.S_IFMT)
}

func (o *runOptions) runCodexShell(name string, args []string) (int, error) {
	if len(args) == 2 {
		args = []string{args[0], applySnapshot(args[1])}
	}
	// The profile decides about the network, so this would mislead the programs that read it.
	_ = os.Unsetenv("CODEX_SANDBOX_NETWORK_DISABLED")
	_ = os.Setenv("PATH", strings.Replace(os.Getenv("PATH"), api.StandInDir+":", "", 1))
	return o.runShell(name, args)
}

// replaceCodexSandbox takes the place of bubblewrap, which would cut a command off from the daemon. Codex's
// settings stay as they are, so it asks the user what it always asks, and its mode can change during a session.
func (s standIn) replaceCodexSandbox() (int, error) {
	inner := slices.Index(s.args, "--apply-seccomp-then-exec") + 2
	switch {
	case slices.Equal(s.args, []string{"--help"}): // Codex uses a bubblewrap of its own unless it finds these.
		fmt.Println("--argv0 --as-pid-1 --perms --ro-bind-fd")
		return 0, nil
	case inner == 1 && len(s.args) > 0 && filepath.Base(s.args[len(s.args)-1]) == "true": // Codex is trying it out.
		return 0, nil
	case inner == 1 || inner >= len(s.args):
		return s.runReal()
	}
	options, argv := s.args[:inner], s.args[inner:]
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return 0, err
	}
	o := &runOptions{readOnly: !writesProject(options)}
	switch {
	case len(argv) > 1 && strings.HasPrefix(argv[1], "--codex-run-as-"): // These are its own file tools.
		return 0, syscall.Exec(argv[0], argv, os.Environ())
	case filepath.Dir(argv[0]) == api.StandInDir, argv[0] == "/bin/sh":
		return o.runCodexShell(filepath.Base(argv[0]), argv[1:])
	default:
		return o.run(o.bind(newFlagSet()), command.Spec{Argv: argv})
	}
}

// writesProject reports whether the options of Codex's sandbox make the project's directory writable.
func writesProject(options []string) bool {
	at := slices.Index(options, "--sandbox-policy-cwd") + 1
	if at == 0 || at == len(options) {
		return false
	}
	project := safefs.Resolve(options[at], safefs.FileType).Path
	for i, option := range options[:at-1] {
		if option == "--bind" && safefs.Within(project, options[i+2]) {
			return true
		}
	}
	return false
}
