package guest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"

	"clawrun/internal/api"
)

// OwnSSHVariable holds the GIT_SSH_COMMAND that the caller had.
const OwnSSHVariable = "CLAWRUN_SSH_COMMAND"

// sshFailed is ssh's own exit status for a failure.
const sshFailed = 255

const optionsWithValue = "BbcDEeFIiJLlmOoPpQRSWw"

func ssh(args []string) (int, error) {
	if brokered, isGit := parseGitCall(args); isGit {
		if reply, err := ask(brokered, 0, 1, 2); err != nil {
			return sshFailed, err
		} else if !reply.NotGranted {
			return reply.Code, nil
		}
	}
	// Git calls the tool by its path, and the caller's command may in turn find it on PATH.
	if own := os.Getenv(OwnSSHVariable); own != "" && os.Args[0] == SSH.Path() {
		_ = os.Unsetenv(OwnSSHVariable)
		return sshFailed, syscall.Exec("/bin/sh", append([]string{"sh", "-c", own + ` "$@"`, "ssh"}, args...), os.Environ())
	}
	args, err := withOwnSettings(args)
	if err != nil {
		return sshFailed, fmt.Errorf("cannot copy ssh's settings to /var/tmp: %w", err)
	}
	return becomeReal("ssh", args)
}

// parseGitCall recognises the way in which git calls ssh. Other options than the
// port and the user are dropped: outside, the user's own settings decide.
func parseGitCall(args []string) (brokered api.BrokeredCall, isGit bool) {
	options := map[byte]string{}
	for len(args) > 2 && len(args[0]) > 1 && args[0][0] == '-' {
		letter, value := args[0][1], args[0][2:]
		if args = args[1:]; value == "" && strings.IndexByte(optionsWithValue, letter) >= 0 {
			value, args = args[0], args[1:]
		}
		options[letter] = value
	}
	if len(args) != 2 {
		return brokered, false
	}
	request := regexp.MustCompile(`^(git-(?:upload-pack|receive-pack|upload-archive)) '([^']*)'$|^(git-lfs-authenticate) '?([^' ]*)'? (upload|download)$`).FindStringSubmatch(args[1])
	host, valid := api.ParseHost(args[0])
	if request == nil || !valid {
		return brokered, false
	}
	if host.Port = options['p']; host.User == "" {
		host.User = options['l']
	}
	brokered = api.BrokeredCall{Kind: api.GrantSSH, Host: host, Service: request[1], Repository: request[2], Protocol: os.Getenv("GIT_PROTOCOL")}
	if request[3] != "" {
		brokered.Service, brokered.Repository = request[3]+" "+request[5], request[4]
	}
	return brokered, true
}
