package verbs

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) reportCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "report", Short: "Describe this machine and the daemon's log, for a bug report",
		Long: `Print the versions, doctor's checks and the end of the daemon's log, for a bug report.
Credentials are masked, and your home directory is written as ~. Other paths stay, so
read it before you share it. Nothing is sent anywhere.`,
	}
	output := verb.Flags().StringP("output", "o", "", "write the report to `FILE`")
	return a.daemonSideVerb(a.withJSON(verb), func(daemon client.Client) error {
		if err := refuseEmpty(verb, "output"); err != nil {
			return err
		}
		report := a.daemonSide.Report(daemon, workspaceIfAny(daemon))
		if *output == "" {
			return a.printReport(report)
		}
		var text bytes.Buffer
		buffered := &app{out: bufio.NewWriter(&text), json: a.json}
		if err := cmp.Or(buffered.printReport(report), buffered.out.Flush()); err != nil {
			return err
		}
		if err := os.WriteFile(*output, text.Bytes(), 0o600); err != nil {
			return fmt.Errorf("cannot write the report (%w); give --output a path that you can write", err)
		}
		shell.Say("wrote " + display.Word(*output) + "; read it before you share it")
		return nil
	})
}

func (a *app) printReport(report api.BugReport) error {
	if a.json {
		return a.printJSON(report)
	}
	v, user := report.Versions, "ordinary"
	if report.Root {
		user = "root"
	}
	for _, row := range [][2]string{
		{"time", report.Time.Format(time.RFC3339)}, {"clawrun", v.Clawrun}, {"go", v.Go}, {"containerd", v.Containerd},
		{"kernel", v.Kernel}, {"system", v.System}, {"bash", v.Bash}, {"git", v.Git}, {"user", user},
	} {
		fmt.Fprintf(a.out, "%-10s  %s\n", row[0], display.Harmless(cmp.Or(row[1], "unknown")))
	}
	fmt.Fprintln(a.out, "\nChecks:")
	a.printFindings(report.Checks, nil)
	fmt.Fprintln(a.out, "\nThe daemon's log:")
	for _, line := range report.Log {
		fmt.Fprintln(a.out, display.Harmless(line))
	}
	return nil
}
