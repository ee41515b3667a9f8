package guest

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"clawrun/internal/api"
)

func gh(args []string) (int, error) {
	// With no host named, the broker takes the first that was granted.
	host, _ := api.ParseHost(os.Getenv("GH_HOST"))
	reply, err := ask(api.BrokeredCall{Kind: api.GrantGitHub, Host: host})
	if err != nil {
		return 1, err
	}
	for _, name := range []string{"GH_TOKEN", "GH_ENTERPRISE_TOKEN"} {
		if !reply.NotGranted && os.Getenv(name) == "" {
			_ = os.Setenv(name, string(reply.Output))
		}
	}
	return becomeReal("gh", args)
}

// credential is a git credential helper. It answers "get", and never stores or erases.
func credential(args []string) (int, error) {
	description, err := io.ReadAll(os.Stdin)
	if err != nil || !slices.Equal(args, []string{"get"}) {
		return 0, err
	}
	for line := range strings.Lines(string(description)) {
		if written, isHost := strings.CutPrefix(strings.TrimSpace(line), "host="); isHost {
			host, _ := api.ParseHost(written)
			reply, err := ask(api.BrokeredCall{Kind: api.GrantGitHub, Host: host})
			if err == nil && !reply.NotGranted {
				_, err = fmt.Printf("username=%s\npassword=%s\n", reply.User, reply.Output)
			}
			return 0, err
		}
	}
	return 0, nil
}
