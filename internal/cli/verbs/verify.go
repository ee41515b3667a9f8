package verbs

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) verifyCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "verify --task TEXT [--contract FILE]", Short: "Check that a task is done, with checks that can change nothing",
		Long: `Run each check of a contract as a dry run with no network. A contract is a TOML file of up to 12 checks:

  [[check]]
  quote = "write the total to sum.txt"   # must stand in the task, word for word
  command = "test -s sum.txt"            # passes if it exits 0
  timeout = "2m"                         # optional; the default is 60s

Without --contract, the model at policy.reviewer_url writes the checks, and reviews those that fail.
Exit status: 0 every check passed; 1 one failed; 2 a faulty contract or bad usage; 125 failure.`,
	}
	flags := verb.Flags()
	task := flags.String("task", "", "the `TEXT` of the request that the checks quote")
	file := flags.String("contract", "", "the `FILE` of checks")
	named := flags.String("workspace", "", "the `DIR` of the work (default: as for a command run here)")
	profile := flags.String("profile", "", "the `NAME` or file of what commands may reach")
	verb.SetFlagErrorFunc(func(verb *cobra.Command, err error) error {
		a.misuse = shell.ExitUsage
		return badFlag(verb, err)
	})
	verb.Args = func(_ *cobra.Command, args []string) error {
		if a.misuse = shell.ExitUsage; len(args) > 0 {
			return misused(verb, "verify takes no argument; put the task in quotes")
		}
		return nil
	}
	return a.daemonSideVerb(a.withJSON(verb), func(daemon client.Client) error {
		if strings.TrimSpace(*task) == "" {
			return misused(verb, "verify needs --task, with the request that the checks quote")
		}
		here, err := shell.Surroundings(daemon)
		if err = cmp.Or(refuseEmpty(verb, "contract", "workspace", "profile"), err); err != nil {
			return err
		}
		base, err := shell.BaseRequest(daemon, here, *named, *profile)
		if err != nil {
			return err
		}
		verified, err := a.daemonSide.Verify(daemon, base, *task, *file)
		if err != nil {
			return err
		} else if !verified.Passed {
			a.status = exitUnmet
		}
		if a.json {
			return a.printJSON(verified)
		}
		shell.Say(verified.Notes...)
		a.printVerified(verified.Checks)
		return nil
	})
}

func (a *app) printVerified(checks []api.CheckResult) {
	colours, passed := map[api.CheckStatus]colour{api.CheckPassed: green, api.CheckFailed: red, api.CheckDismissed: yellow}, 0
	for i, check := range checks {
		fmt.Fprintf(a.out, "%s %2d  %s\n", a.paint(colours[check.Status], fmt.Sprintf("%-9s", check.Status)), i+1, display.Harmless(check.Quote))
		if check.Status == api.CheckPassed {
			passed++
			continue
		}
		end := fmt.Sprintf("(exit status %d)", check.ExitCode)
		if check.TimedOut {
			end = "(timed out)"
		}
		details := []string{"$ " + strings.TrimSpace(check.Command), check.Output, end}
		if check.Review != "" {
			details = append(details, "review: "+check.Review)
		}
		for _, detail := range details {
			for line := range strings.Lines(detail) {
				fmt.Fprintf(a.out, "%14s%s\n", "", display.Harmless(strings.TrimRight(line, "\r\n")))
			}
		}
	}
	fmt.Fprintf(a.out, "%d of %d passed\n", passed, len(checks))
}
