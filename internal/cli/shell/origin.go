package shell

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/internal/config/workspace"
	"clawrun/sandbox/command"
)

// BaseRequest returns a request that has no command yet, only the workspace, profile and environment that decide its access.
func BaseRequest(daemon client.Client, here workspace.Surroundings, named, profile string) (request api.Run, err error) {
	request = api.Run{ID: api.NewID(), Command: command.Spec{Dir: here.Dir, Env: os.Environ()}, Profile: ChosenProfile(profile), Profiles: daemon.Home.Profiles()}
	request.Workspace, _, err = ChooseWorkspace(here, named)
	return request, err
}

// Surroundings describes the current directory.
func Surroundings(daemon client.Client) (workspace.Surroundings, error) {
	dir, err := syscall.Getwd()
	if err != nil {
		err = fmt.Errorf("the current directory is gone (%w); change to one that exists", err)
	}
	return SurroundingsAt(daemon, dir), err
}

// SurroundingsAt describes another.
func SurroundingsAt(daemon client.Client, dir string) workspace.Surroundings {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return workspace.Surroundings{Dir: dir, Home: os.Getenv("HOME"), Path: os.Getenv("PATH"), State: string(daemon.Home), Roots: workspace.ReadRoots(daemon.Home.Roots())}
}

// ChooseWorkspace returns the workspace, or "" and what the current directory is instead.
func ChooseWorkspace(here workspace.Surroundings, flag string) (dir, unsuitable string, err error) {
	if named := cmp.Or(flag, os.Getenv("CLAWRUN_WORKSPACE")); named != "" {
		dir, err = here.Named(named)
		return dir, "", err
	}
	dir, unsuitable = here.Find()
	return dir, unsuitable, nil
}

// ChosenProfile returns the flag's or the variable's, with a path made absolute. It repeats
// two facts of the package profiles, which would bring a TOML parser along.
func ChosenProfile(flag string) string {
	reference := cmp.Or(flag, os.Getenv("CLAWRUN_PROFILE"), "default")
	if absolute, err := filepath.Abs(reference); err == nil && (strings.Contains(reference, "/") || strings.HasSuffix(reference, ".toml")) {
		return absolute
	}
	return reference
}

// OwnSession returns the session of the command at hand. A run that has none gets one, which pins its workspace.
func OwnSession(daemon client.Client, named string, here workspace.Surroundings) session.Session {
	sessions, run := session.Dir(daemon.Home.Sessions()), os.Getenv(api.RunVariable)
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

// ApplySession makes a request part of a session.
func ApplySession(request *api.Run, s session.Session) {
	request.Request, request.Words, request.Background = s.Request, cmp.Or(s.Words, s.Request), s.Background
	request.Run = cmp.Or(os.Getenv(api.RunVariable), s.Run)
}

// InsideSandbox does not rest on the variable alone, which can leak out of a
// sandbox: only a task has this init as its first process.
func InsideSandbox() bool {
	if os.Getenv("CLAWRUN_OP") == "" {
		return false
	}
	first, _ := os.ReadFile("/proc/1/cmdline")
	return string(first) == command.InitPath+"\x00"
}
