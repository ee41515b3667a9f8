package verbs

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/client"
)

func (a *app) psCommand() *cobra.Command {
	ps := &cobra.Command{Use: "ps", Short: "List the running agents, commands and background jobs, with their PIDs inside"}
	return a.verbAnywhere(ps, false, func(daemon client.Client, _ api.Ref) error { return a.printJobs(daemon.Jobs()) })
}

func (a *app) printJobs(jobs []api.Job, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(append([]api.Job{}, jobs...))
	}
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	for _, job := range jobs {
		const most = 6
		var parts []string
		for _, process := range job.Processes[:min(most, len(job.Processes))] {
			parts = append(parts, fmt.Sprintf("%s(%d)", display.Harmless(process.Name), process.PID))
		}
		if more := len(job.Processes) - most; more > 0 {
			parts = append(parts, fmt.Sprint("+", more))
		}
		for _, port := range job.Ports {
			parts = append(parts, fmt.Sprint(":", port))
		}
		place := "foreground"
		if job.Background {
			place = "background"
		} else if job.Agent != "" {
			place = "agent"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", job.ID, job.Started.Local().Format(time.DateTime), place, job.Mode,
			strings.Join(parts, " "), display.Harmless(job.Workspace), shorten(display.CommandLine(job.Argv)))
	}
	return table.Flush()
}
