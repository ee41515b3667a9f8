package verbs

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// orAnswerFrom lets approve or reject answer for another machine. options returns what the verb's own flags say.
func (a *app) orAnswerFrom(verb *cobra.Command, options func() api.RemoteAnswer, onlyWith ...string) *cobra.Command {
	device := deviceFlag(verb)
	return a.orFrom(verb, func(daemon client.Client, url string) error {
		request := options()
		request.URL, request.Device, request.Targets = url, *device, verb.Flags().Args()
		return a.answerFrom(verb, daemon, request)
	}, append(onlyWith, "device")...)
}

// orDelegateFrom lets allow delegate a directory on another machine. Its --from is a URL only for a directory.
func (a *app) orDelegateFrom(allow *cobra.Command, url *string, length *time.Duration) *cobra.Command {
	device, local := deviceFlag(allow), allow.RunE
	a.daemonSideVerb(allow, func(daemon client.Client) error {
		return a.answerFrom(allow, daemon, api.RemoteAnswer{
			Action: api.Delegating, Targets: allow.Flags().Args()[1:], URL: *url, Device: *device, For: *length, Workspace: allow.Flag("workspace").Value.String(),
		})
	})
	remote := allow.RunE
	allow.RunE = func(_ *cobra.Command, args []string) error {
		isRemote := api.GrantKind(args[0]) == api.GrantDirectory && allow.Flags().Changed("from")
		switch {
		case !isRemote && allow.Flags().Changed("device"):
			return misused(allow, "only a directory takes --device, with --from URL")
		case !isRemote:
			return local(allow, args)
		case len(args) < 2 || *url == "" || *device == "":
			return misused(allow, "another machine's directory needs its path, --from URL and --device NAME")
		case *length <= 0 || *length > api.LongestDelegation:
			return misused(allow, "--for takes a time above 0 and up to 24h")
		}
		return remote(allow, args)
	}
	return allow
}

func (a *app) answerFrom(verb *cobra.Command, daemon client.Client, request api.RemoteAnswer) (err error) {
	verb.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"from", "device", "key", "json", "merge", "reason", "for", "workspace"}, flag.Name) {
			err = misused(verb, "--%s does not go with --from URL", flag.Name)
		}
	})
	if request.Key = a.key; err != nil {
		return err
	} else if request.Key == "" {
		return misused(verb, "an answer for another machine needs your signature; add --key FILE")
	}
	posted, err := a.daemonSide.Answer(daemon.Home, request, shell.Say)
	if a.json && err == nil {
		return a.printJSON(posted)
	}
	for _, s := range posted {
		line := fmt.Sprintf("Sent your answer, to %s %s. The machine %s checks it at its next sync.\n", s.Action, display.Word(s.Operation+s.Directory), s.Device)
		if a.json {
			fmt.Fprint(os.Stderr, line)
		} else {
			fmt.Fprint(a.out, line)
		}
	}
	return err
}
