package guest

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"clawrun/internal/api"
)

func sign(brokered api.BrokeredCall) (api.BrokerReply, error) {
	brokered.Kind = api.GrantSigning
	reply, err := ask(brokered)
	if _, _ = os.Stderr.Write(reply.Remarks); reply.NotGranted {
		err = errors.New("signing is not granted any more; the user can run `clawrun allow signing`")
	}
	return reply, err
}

// gpg handles git's call `gpg --status-fd=2 -bsau KEY`, which has the object to sign on stdin.
func gpg(args []string) (int, error) {
	if len(args) != 3 || args[1] != "-bsau" {
		return becomeReal("gpg", args)
	}
	payload, err := io.ReadAll(os.Stdin)
	if err != nil {
		return 1, err
	}
	reply, err := sign(api.BrokeredCall{Key: args[2], Payload: payload})
	if err == nil {
		_, err = os.Stdout.Write(reply.Output)
	}
	return reply.Code, err
}

// sshKeygen handles git's call `ssh-keygen -Y sign -n git -f KEY [-U] FILE`, and writes FILE.sig.
func sshKeygen(args []string) (int, error) {
	if len(args) < 7 || !slices.Equal(args[:5], []string{"-Y", "sign", "-n", "git", "-f"}) {
		return becomeReal("ssh-keygen", args)
	}
	brokered, file := api.BrokeredCall{WithSSH: true, Key: args[5]}, args[len(args)-1]
	// Git writes a literal key from its settings to a temporary file, which the host cannot see, so the key's text is sent.
	if strings.Contains(brokered.Key, "/.git_signing_key_tmp") {
		text, err := os.ReadFile(brokered.Key)
		if err != nil {
			return 1, err
		}
		brokered.Key, brokered.KeyIsText = string(text), true
	}
	var err error
	if brokered.Payload, err = os.ReadFile(file); err != nil {
		return 1, err
	}
	reply, err := sign(brokered)
	if err == nil && reply.Code == 0 {
		err = os.WriteFile(file+".sig", reply.Output, 0o600)
	}
	return reply.Code, err
}
