package shell

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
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

// SurroundingsAt describes the given directory.
func SurroundingsAt(daemon client.Client, dir string) workspace.Surroundings {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return workspace.Surroundings{Dir: dir, Home: os.Getenv("HOME"), Path: os.Getenv("PATH"), State: string(daemon.Home), Roots: workspace.ReadRoots(daemon.Home.Roots())}
}

// ChooseWorkspace returns the workspace. If there is none, it returns "" and a description of the current directory.
func ChooseWorkspace(here workspace.Surroundings, flag string) (dir, unsuitable string, err error) {
	if named := cmp.Or(flag, os.Getenv("CLAWRUN_WORKSPACE")); named != "" {
		dir, err = here.Named(named)
		return dir, "", err
	}
	dir, unsuitable = here.Find()
	return dir, unsuitable, nil
}

// ChosenProfile returns the profile that the flag or the variable names, with a path made absolute.
// It does not use the package profiles, which would link a TOML parser into the client.
func ChosenProfile(flag string) string {
	reference := cmp.Or(flag, os.Getenv("CLAWRUN_PROFILE"), "default")
	if absolute, err := filepath.Abs(reference); err == nil && (strings.Contains(reference, "/") || strings.HasSuffix(reference, ".toml")) {
		return absolute
	}
	return reference
}

// OwnSession returns the current command's session. It makes one for a run that has none, to pin the run's workspace.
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
		_ = sessions.Save(session.OfRun(run), found) // If the directory cannot be written, the command reports that.
	}
	return found
}

// ApplySession makes a request part of a session.
func ApplySession(request *api.Run, s session.Session) {
	request.Request, request.Words, request.Background = s.Request, cmp.Or(s.Words, s.Request), s.Background
	request.Directories, request.Memory, request.Asking = s.Directories, s.Memory, s.Asking
	request.Run = cmp.Or(os.Getenv(api.RunVariable), s.Run)
}

// InsideSandbox reports whether this process runs in a task. The variable can leak out of a
// sandbox, so it also checks that the first process is clawrun's init.
func InsideSandbox() bool { return os.Getenv("CLAWRUN_OP") != "" && inTask() || InsideAgent() }

// InsideAgent reports whether this process runs in a whole agent's task. It asks no variable, since a model may choose those of its command.
func InsideAgent() bool { return safefs.FileType(api.AgentDir) != 0 && inTask() }

func inTask() bool {
	first, _ := os.ReadFile("/proc/1/cmdline")
	return string(first) == command.InitPath+"\x00"
}
