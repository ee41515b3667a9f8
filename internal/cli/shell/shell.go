// Package shell is clawrun when it runs a command. It must stay light, since every
// command pays for what it links, and so it leaves the verbs to another program.
package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"clawrun/internal/broker/host"
	"clawrun/internal/client"
	"clawrun/sandbox/command"
)

// VerbsName is the name under which the program rollback serves all of clawrun's verbs.
const VerbsName = "clawrun-verbs"

// DaemonSideArgument is the first argument of clawrund when it is to serve a verb.
const DaemonSideArgument = "clawrun"

// Main is the program clawrun, under any name, and returns its exit status.
func Main(name string, args []string) int {
	client.RunLingering()
	host.RunHelper()
	if s, is := asStandIn(args); is {
		return status(s.run())
	}
	if argv, is := asShell(name, args); is {
		options := &runOptions{}
		code, err := options.run(options.bind(newFlagSet()), inBash(argv))
		return status(code, blameClaudesSandbox(err))
	}
	switch {
	case len(args) > 0 && args[0] == "as":
		// Hooks rewrite commands to this form. It takes no flags, since Codex runs it outside its own sandbox without asking.
		if len(args) != 3 {
			return status(0, misusedRun("as takes a session and a line"))
		}
		options := &runOptions{session: args[1]}
		return status(options.run(options.bind(newFlagSet()), inBash([]string{"bash", "-c", "--", args[2]})))
	case mayBeVerb(args):
		self, _ := os.Executable() // On failure, ExecDaemonSide reports the error.
		_ = syscall.Exec(filepath.Join(filepath.Dir(self), "rollback"), append([]string{VerbsName}, args...), os.Environ())
		return status(0, ExecDaemonSide(args))
	default:
		return Run(args, nil)
	}
}

func mayBeVerb(args []string) bool {
	if len(args) == 0 {
		return false
	}
	return args[0] == "--help" || args[0] == "--version" || slices.Equal(args, []string{"-h"}) || !strings.ContainsAny(args[0], "-+./ \t\n")
}

// ExecDaemonSide has clawrund serve a verb. It returns only if that fails.
func ExecDaemonSide(args []string) error {
	self, err := os.Executable()
	if clawrund := filepath.Join(filepath.Dir(self), "clawrund"); err == nil {
		err = syscall.Exec(clawrund, append([]string{clawrund, DaemonSideArgument}, args...), os.Environ())
	}
	return fmt.Errorf("cannot run clawrund (%w); it must be beside %s, as `make install` leaves it", err, self)
}

// Run runs the command that args give, and returns its exit status. If its first word is unknown, the verbs in similar are suggested.
func Run(args, similar []string) int {
	options := &runOptions{}
	flags := options.bind(newFlagSet())
	argv, viaBash, err := parseRun(flags, args, similar)
	if err != nil {
		return status(0, err)
	}
	if viaBash {
		return status(options.runWithResult(flags, inBash(argv)))
	}
	return status(options.runWithResult(flags, command.Spec{Argv: argv}))
}

func inBash(argv []string) command.Spec { return command.Spec{Argv: argv, Program: systemBash()} }

func newFlagSet() *pflag.FlagSet { return pflag.NewFlagSet("clawrun", pflag.ContinueOnError) }

func status(code int, err error) int {
	if err != nil {
		return Report(err, ExitFailed)
	}
	return code
}
