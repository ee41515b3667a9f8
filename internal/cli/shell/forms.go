package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/api"
)

// asShell returns bash's command line if the program was called by a shell's name.
// All its arguments are then the shell's, and none is a verb or a flag of clawrun's.
func asShell(name string, args []string) (argv []string, is bool) {
	name, login := strings.CutPrefix(name, "-")
	switch name = filepath.Base(name); {
	case name == "sh", name == "dash":
		argv = []string{"sh"}
	case strings.Contains(name, "zsh"):
		if argv = []string{"bash"}; len(args) > 0 && args[0] == "-f" { // To zsh, -f means no start-up files, but to bash it means no globs.
			argv, args = []string{"bash", "--noprofile", "--norc"}, args[1:]
		}
	case strings.Contains(name, "bash"):
		argv = []string{"bash"}
	default:
		return nil, false
	}
	if login {
		argv = append(argv, "--login")
	}
	return append(argv, args...), true
}

// isLine reports whether a lone argument is a command line, as Claude Code hands one to its shell prefix.
func isLine(argument string) bool {
	_, missing := os.Stat(argument)
	return missing != nil && !strings.HasPrefix(argument, "-") && (strings.ContainsAny(argument, " \t\n") || os.Getenv("CLAUDE_CODE_SHELL_PREFIX") != "")
}

// systemBash looks past PATH, where an agent's "bash" may be clawrun itself.
func systemBash() string {
	for _, path := range []string{"/bin/bash", "/usr/bin/bash"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return "bash"
}

// Program returns the path of clawrun, also in the programs beside it that serve its verbs.
func Program() (string, error) {
	self, err := os.Executable()
	if name := filepath.Base(self); name == "rollback" || name == "clawrund" {
		self = filepath.Join(filepath.Dir(self), "clawrun")
	}
	return self, err
}

// IsSelf reports whether a path leads to clawrun.
func IsSelf(program string) bool {
	self, _ := Program() // On failure, no path matches.
	own, err := os.Stat(self)
	other, otherErr := os.Stat(program)
	return err == nil && otherErr == nil && os.SameFile(own, other)
}

// blameClaudesSandbox gives the remedy for a failure inside Claude Code's own sandbox, whose
// mounts the daemon cannot see. The hook takes commands out of it unless the settings forbid that.
func blameClaudesSandbox(err error) error {
	if err == nil || os.Getenv("CLAUDECODE") == "" || os.Getenv("SANDBOX_RUNTIME") == "" || api.AsFailure(err).Kind != api.Failed {
		return err
	}
	return api.Fail(api.Failed, "clawrun cannot work inside Claude Code's own sandbox, and confines commands itself; "+
		"the user can turn that one off with /sandbox, or by running `clawrun setup claude` in this project")
}

// snapshotDir returns where Claude Code's start-up script, if argv is that, saves the user's aliases and functions.
func snapshotDir(argv []string) string {
	if os.Getenv("CLAUDECODE") == "" || len(argv) != 4 || !slices.Equal(argv[1:3], []string{"-c", "-l"}) {
		return ""
	}
	dir := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), os.Getenv("HOME")+"/.claude"), "shell-snapshots")
	if !regexp.MustCompile(`^\s*(\\builtin echo '[\w -]*'\s+)?SNAPSHOT_FILE=['"]?` + regexp.QuoteMeta(dir) + `/`).MatchString(argv[3]) {
		return ""
	}
	return dir
}
