package verbs

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/secret"
)

func (a *app) tellCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "tell request | call TOOL | output TOOL", Short: "Report a run's request, or a tool's call or output, from stdin",
		Long: `Report what hooks would, for an agent of your own. The run is the one that CLAWRUN_RUN
names, and the text comes on stdin: the user's request, the input of a tool that is
about to be called, or the output of a tool or a command.
Exit status: 0 go on; 77 the budget is spent, so the tool must not be called; 125 failure.`,
		ValidArgs: []string{"request", "call", "output"},
		Args: func(verb *cobra.Command, args []string) error {
			if len(args) == 1 && args[0] == "request" || len(args) == 2 && (args[0] == "call" || args[0] == "output") && args[1] != "" {
				return nil
			}
			return misused(verb, "tell takes request, call TOOL or output TOOL")
		},
	}
	return a.verb(verb, func(daemon client.Client, _ api.Ref) error {
		run := os.Getenv(api.RunVariable)
		if run == "" {
			return misused(verb, "tell needs a run; set %s to the same name as for its commands", api.RunVariable)
		}
		text, err := io.ReadAll(os.Stdin)
		if err != nil {
			return fmt.Errorf("cannot read stdin: %w", err)
		}
		if err = a.tellOfRun(daemon, run, verb.Flags().Args(), strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))); err != nil || !a.json {
			return err
		}
		return a.printJSON(struct {
			Run string `json:"run"`
		}{run})
	})
}

func (a *app) tellOfRun(daemon client.Client, run string, args []string, text string) (err error) {
	const longestOutput = 256 << 10
	here, _ := shell.Surroundings(daemon) // The command whose output this is may have removed the current directory.
	own := shell.OwnSession(daemon, session.OfRun(run), here)
	if args[0] == "request" {
		return keepRequest(daemon, run, own, text)
	}
	tool := api.Tool{Name: args[1]}
	if args[0] == "call" {
		tool.Input = session.Key(text)
	} else if tool.Output = strings.ToValidUTF8(text[:min(len(text), longestOutput)], ""); tool.Output == "" {
		return nil // The daemon would count this as a call.
	}
	here.Pinned = own.Workspace
	if tool.As, err = shell.BaseRequest(daemon, here, "", ""); err != nil {
		return err
	}
	shell.ApplySession(&tool.As, own)
	_, err = a.ask(daemon, api.Request{Tool: &tool})
	return err
}

// keepRequest gives a run the user's words, in place of any that it had.
func keepRequest(daemon client.Client, run string, own session.Session, text string) error {
	rememberKeys(daemon.Home)
	sessions, masked := session.Dir(daemon.Home.Sessions()), secret.MaskKnown(text)
	words := session.Words(masked, "")
	if words == own.Words {
		return nil
	}
	own.Request, own.Words = session.Request(masked), words
	sessions.Prune(session.Kept)
	if err := cmp.Or(sessions.Save(session.OfRun(run), own), sessions.AddMessage(run, run, session.FromUser, secret.Mask(text))); err != nil {
		return daemon.Home.Unwritable(err)
	}
	return nil
}
