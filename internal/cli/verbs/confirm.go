package verbs

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// agrees asks whether to undo an earlier command instead of the last. An agent's
// command may have a terminal too, but nobody is there to answer.
func (a *app) agrees(daemon client.Client, earlier api.Operation) bool {
	if a.json || !client.IsTerminal(0) || !client.IsTerminal(2) || daemon.Inside && os.Getenv(api.RunVariable) != "" {
		return false
	}
	fmt.Fprintf(os.Stderr, "Undo the earlier %s, `%s` (%v)? [y/N] ", earlier.ID, shorten(display.Harmless(earlier.Command)), earlier.Outcome())
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// refuseToSkip reports an undo that nobody has agreed to.
func (a *app) refuseToSkip(verb *cobra.Command, result *api.RolledBack) error {
	var options []string
	verb.Flags().Visit(func(flag *pflag.Flag) {
		if list, is := flag.Value.(pflag.SliceValue); is {
			for _, value := range list.GetSlice() {
				options = append(options, "--"+flag.Name, value)
			}
		} else if flag.Value.Type() == "bool" && flag.Value.String() == "true" {
			options = append(options, "--"+flag.Name)
		}
	})
	earlier := result.Reverts[0]
	failure := api.Fail(api.Conflicts, "nothing was touched: a later command cannot be undone, and undo would take back the earlier %s instead; give --yes to allow that", earlier)
	failure.Remedies = []api.Remedy{
		{Command: display.CommandLine(append([]string{"rollback", earlier}, options...)), Effect: "take back that earlier change"},
		{Command: "clawrun diff " + earlier, Effect: "see what it changed"},
	}
	var err error
	if a.json {
		err = a.printJSON(struct {
			Error   *api.Failure  `json:"error"`
			Skipped []api.Skipped `json:"skipped"`
		}{failure, result.Skipped})
	}
	err = cmp.Or(err, a.out.Flush())
	a.status = shell.Report(failure, a.misuse)
	return err
}
