package shell

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
)

type runOptions struct {
	workspace, profile, opIDFile, intent, override string
	session, resultFile                            string
	dryRun, live                                   bool
	timeout                                        time.Duration
	// readOnly is a dry run that fails if it changes anything, for an agent whose own mode is read-only.
	readOnly bool
	// reply is the daemon's last, once the command has ended.
	reply *api.Reply
}

// AddFlags adds the flags for running a command, so that the help can list them.
func AddFlags(flags *pflag.FlagSet) { new(runOptions).bind(flags) }

func (o *runOptions) bind(flags *pflag.FlagSet) *pflag.FlagSet {
	flags.StringVar(&o.workspace, "workspace", "", "the `DIR` that the command may change (default: the recorded root or the run's, else the nearest one upwards that holds .git, else this one)")
	flags.StringVar(&o.profile, "profile", "", "the `NAME` or file of what the command may reach: default, strict, ci or your own")
	flags.StringVar(&o.opIDFile, "op-id-file", "", "write the operation's ID to `FILE`")
	flags.StringVar(&o.resultFile, "result-file", "", "write what became of the command to `FILE`, as JSON")
	flags.StringVar(&o.intent, "intent", "", "`TEXT` that says why, kept with the operation")
	flags.StringVar(&o.override, "override", "", "pass policy, but never the sandbox, for this `REASON`, which is recorded")
	flags.BoolVar(&o.dryRun, "dry-run", false, "run the command, list its changes, and keep none")
	flags.BoolVar(&o.live, "live", false, "work on the real workspace instead of an overlay, as a watcher or a server needs to")
	flags.DurationVar(&o.timeout, "timeout", 0, "kill the command and all that it started after this long")
	return flags
}

var bashLongOptions = []string{
	"--debug", "--debugger", "--dump-po-strings", "--dump-strings", "--init-file", "--login", "--noediting",
	"--noprofile", "--norc", "--posix", "--pretty-print", "--rcfile", "--restricted", "--verbose",
}

func misusedRun(format string, args ...any) error {
	return api.Fail(api.Misused, format+"; see `clawrun --help`", args...)
}

// parseRun takes clawrun's own flags from the front of args, and returns the
// command: what follows "--", or else bash with all the rest.
func parseRun(flags *pflag.FlagSet, args, similar []string) (argv []string, viaBash bool, err error) {
	own := 0
	for own < len(args) && strings.HasPrefix(args[own], "--") {
		name, _, hasValue := strings.Cut(args[own][2:], "=")
		flag := flags.Lookup(name)
		if flag == nil {
			break
		}
		if own++; !hasValue && flag.NoOptDefVal == "" {
			if own == len(args) || args[own] == "--" {
				return nil, false, misusedRun("--%s needs a value", name)
			}
			own++
		}
	}
	if err := flags.Parse(args[:own]); err != nil {
		return nil, false, misusedRun("%v", err)
	}
	for _, name := range []string{"workspace", "profile", "op-id-file", "result-file", "timeout"} {
		if value := flags.Lookup(name).Value.String(); flags.Changed(name) && (value == "" || name == "timeout" && value[0] == '-') {
			return nil, false, misusedRun("--%s cannot be %q", name, value)
		}
	}
	rest := args[own:]
	switch {
	case len(rest) == 0:
	case len(rest) == 1 && isLine(rest[0]):
		rest = []string{"-c", rest[0]}
	case rest[0] == "--" && len(rest) == 1:
		return nil, false, misusedRun("no command follows --")
	case rest[0] == "--":
		return rest[1:], false, nil
	case strings.HasPrefix(rest[0], "--") && !slices.Contains(bashLongOptions, rest[0]):
		return nil, false, misusedRun("unknown flag %s", rest[0])
	case !strings.ContainsAny(rest[0], "./") && strings.IndexAny(rest[0], "-+") != 0:
		if info, err := os.Stat(rest[0]); err != nil || info.IsDir() {
			return nil, false, unknownWord(args[:own], rest, similar)
		}
	}
	return append([]string{"bash"}, rest...), true, nil
}

func unknownWord(flags, args, similar []string) error {
	if len(flags) > 0 && args[0] == "agent" {
		return misusedRun("a verb goes before its flags; write `clawrun agent %s`", display.CommandLine(slices.Concat(flags, args[1:])))
	} else if len(flags) > 0 {
		return misusedRun("%q is not a script here, and a verb goes before its flags; to run a program, write `clawrun %s -- %s`", args[0], display.CommandLine(flags), display.CommandLine(args))
	}
	remedy := "to run a program, write `clawrun -- " + display.CommandLine(args) + "`"
	if len(similar) > 0 {
		remedy = "did you mean " + strings.Join(similar, " or ") + "? A program goes after --"
	}
	return misusedRun("%q is neither a verb nor a script here; %s", args[0], remedy)
}
