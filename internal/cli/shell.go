package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/client"
	"clawrun/internal/session"
	"clawrun/internal/wire"
	"clawrun/internal/workspace"
)

// asShell returns bash's command line if the program was called by a shell's name.
// All its arguments are then the shell's, and none is a verb or a flag of clawrun's.
func asShell(name string, args []string) (argv []string, is bool) {
	name, login := strings.CutPrefix(name, "-")
	switch name = filepath.Base(name); {
	case name == "sh", name == "dash":
		argv = []string{"sh"}
	case strings.Contains(name, "zsh"):
		if argv = []string{"bash"}; len(args) > 0 && args[0] == "-f" { // to bash, that would turn globs off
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

func isSelf(program string) bool {
	own, err := os.Stat("/proc/self/exe")
	other, otherErr := os.Stat(program)
	return err == nil && otherErr == nil && os.SameFile(own, other)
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

// ownSession returns the session of the command at hand. A run that has none gets one, which pins its workspace.
func ownSession(daemon client.Client, named string, here workspace.Surroundings) session.Session {
	sessions, run := session.Dir(daemon.Home.Sessions()), os.Getenv(wire.RunVariable)
	if named = cmp.Or(named, os.Getenv(session.Variable), os.Getenv("CLAUDE_CODE_SESSION_ID")); named != "" {
		if found := sessions.Load(named); found.Run != "" {
			return found
		}
	}
	if run == "" {
		return session.Session{}
	}
	found := sessions.Load(session.OfRun(run))
	if found.Workspace == "" {
		found.Workspace, _ = here.Find()
		_ = sessions.Save(session.OfRun(run), found) // the command says so if the directory cannot be written
	}
	return found
}

func applySession(request *wire.Run, s session.Session) {
	request.Request, request.Words, request.Background = s.Request, cmp.Or(s.Words, s.Request), s.Background
	request.Run = cmp.Or(os.Getenv(wire.RunVariable), s.Run)
}
