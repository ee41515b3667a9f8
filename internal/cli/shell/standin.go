package shell

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"clawrun/internal/api"
	"clawrun/sandbox/command"
)

// standIn is one call of a stand-in, as api.StandInFlag describes them.
type standIn struct {
	agent string
	// path is the stand-in's own, and program is what it replaces, or "" if the machine has no such program.
	path, program string
	args          []string
}

// asStandIn recognises the arguments that the kernel gives to a stand-in's interpreter.
func asStandIn(args []string) (s standIn, is bool) {
	if len(args) < 2 {
		return s, false
	}
	rest, is := strings.CutPrefix(args[0], api.StandInFlag+" ")
	s.agent, s.program, _ = strings.Cut(rest, " ")
	s.path, s.args = args[1], args[2:]
	return s, is
}

// run makes an operation of a command line. A script is a part of the agent, or of its hooks and servers, and gets the real shell.
func (s standIn) run() (int, error) {
	switch {
	case s.agent == "codex":
		return s.runForCodex()
	case takesLine(s.args):
		return new(runOptions).runShell(filepath.Base(s.path), s.args)
	default:
		return s.runReal()
	}
}

func (s standIn) runReal() (int, error) {
	name := filepath.Base(s.path)
	if s.program == "" {
		Say(name + " is not installed")
		return 127, nil
	}
	return 0, syscall.Exec(s.program, append([]string{name}, s.args...), os.Environ())
}

// runShell runs a shell as an operation.
func (o *runOptions) runShell(name string, args []string) (int, error) {
	if !InsideAgent() {
		return 0, api.Fail(api.Failed, "clawrun cannot run a command from within another sandbox; if that is Codex's own, have its shell_environment_policy pass PATH on")
	}
	argv, is := asShell(name, args)
	if !is {
		argv = append([]string{name}, args...)
	}
	spec := command.Spec{Argv: argv}
	if name == "sh" {
		spec.Program = "/bin/sh"
	} else if is {
		spec.Program = systemBash()
	}
	return o.run(o.bind(newFlagSet()), spec)
}

// takesLine reports whether a shell's options have -c.
func takesLine(args []string) bool {
	for i := 0; i < len(args); i++ {
		switch option := args[i]; {
		case option == "--rcfile", option == "--init-file":
			i++
		case len(option) < 2, option == "--", option[0] != '-' && option[0] != '+':
			return false
		case option[1] == '-':
		case strings.Contains(option, "c"):
			return true
		case strings.ContainsAny(option, "oO"):
			i++
		}
	}
	return false
}
