// Package host does, outside the sandbox, the few things that the named grants
// allow. The daemon has checked the grant, but the rest of a call is untrusted input.
package host

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
)

type brokeredCall struct{ *api.BrokeredCall }

// Do performs a brokered call, and answers on the first of fds. It closes them all.
func Do(request *api.BrokeredCall, fds []int) {
	if len(fds) == 0 {
		return
	} else if name, isHelper := helpers[request.Kind]; isHelper {
		startHelper(name, fds[0])
		return
	}
	tool := ipc.NewConn[api.BrokerReply, api.BrokerRequest](fds[0])
	defer tool.Close()
	defer ipc.CloseAll(fds[1:])
	var reply api.BrokerReply
	var err error
	switch c := (brokeredCall{request}); request.Kind {
	case api.GrantSSH:
		reply, err = c.serveGit(fds[1:])
	case api.GrantSigning:
		reply, err = c.sign()
	default:
		var value api.KeyValue
		value, err = Fetch(request)
		reply = api.BrokerReply{User: value.User, Output: []byte(value.Secret)}
	}
	if exit, is := errors.AsType[*exec.ExitError](err); is {
		reply.Code = max(exit.ExitCode(), 1)
	} else if err != nil {
		reply.Problem = err.Error()
	}
	_ = tool.Send(reply) // The command may have ended already.
}

// touches reports whether resolving a path passes through one of the places.
func touches(absolute string, places []string) bool {
	entered := false
	found := safefs.Resolve(absolute, func(step string) uint32 {
		entered = entered || safefs.WithinAny(step, places)
		return safefs.FileType(step)
	})
	return entered || safefs.WithinAny(found.Path, places)
}

// shell prepares a command line from the user's settings, with args as "$@". It runs away from
// the workspace, with no terminal, and finds no program that a command could have written.
func (c brokeredCall) shell(line string, args ...string) *exec.Cmd {
	trusted := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) || touches(dir, c.Untrusted) })
	program := exec.Command("/bin/sh", append([]string{"-c", line + ` "$@"`, "sh"}, args...)...)
	program.Dir, program.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	program.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_DIR=") || strings.HasPrefix(variable, "GIT_WORK_TREE=")
	}), "PATH="+strings.Join(trusted, ":"), "GIT_TERMINAL_PROMPT=0")
	return program
}

// gitSetting returns a key of the user's own git configuration, not the workspace's.
func (c brokeredCall) gitSetting(key string) string {
	value, _ := c.shell("git config --get", key).Output()
	return strings.TrimSpace(string(value))
}
