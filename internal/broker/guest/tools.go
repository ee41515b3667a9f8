// Package guest holds the shims for ssh, gh, the signers and xdg-open inside the sandbox.
// They hold no key: each sends a request to the broker socket, or runs the real program.
// One more tool makes an edit in the place of an agent's own tool.
package guest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"clawrun/internal/api"
	"clawrun/sandbox/command"
)

// Tool is a name for clawrund below command.ToolsDir. Each has a directory of its
// own, so that one can be put on PATH without the rest.
type Tool string

// These are the tools that the sandbox offers.
const (
	SSH        Tool = "ssh/ssh"
	GH         Tool = "github/gh"
	Credential Tool = "git/credential"
	GPG        Tool = "git/gpg"
	SSHKeygen  Tool = "git/ssh-keygen"
	XDGOpen    Tool = "browser/xdg-open"
	Fetch      Tool = "browser/fetch_page"
	Edit       Tool = "edit/clawrun-edit"
)

var mains = map[Tool]func(args []string) (int, error){
	SSH: ssh, GH: gh, Credential: credential, GPG: gpg, SSHKeygen: sshKeygen, XDGOpen: xdgOpen, Fetch: fetch, Edit: edit,
}

// Path returns the tool's path inside the sandbox.
func (t Tool) Path() string { return path.Join(command.ToolsDir, string(t)) }

// Names lists the tools.
func Names() []string {
	var names []string
	for tool := range mains {
		names = append(names, string(tool))
	}
	return names
}

// Run does not return if this process was started as a tool.
func Run() {
	for tool, main := range mains {
		if path.Base(string(tool)) != path.Base(os.Args[0]) {
			continue
		}
		code, err := main(os.Args[1:])
		if err != nil {
			fmt.Fprintln(os.Stderr, "clawrun:", err)
			code = max(code, 1)
		}
		os.Exit(code)
	}
}

func ask(brokered api.BrokeredCall, fds ...int) (api.BrokerReply, error) {
	reply, err := api.AskBroker(api.BrokerRequest{BrokeredCall: &brokered}, fds...)
	if err != nil {
		return reply, errors.New("the clawrun that started this command has ended, and only that can use the user's keys; run it again")
	} else if reply.Problem != "" {
		return reply, errors.New(reply.Problem)
	}
	return reply, nil
}

// becomeReal executes the real program of this name from PATH, skipping the tool itself.
func becomeReal(name string, args []string) (int, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !strings.HasPrefix(dir, command.ToolsDir) {
			return 126, syscall.Exec(program, append([]string{name}, args...), os.Environ())
		}
	}
	return 127, fmt.Errorf("%s: command not found; install it", name)
}
