package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) statusCommand() *cobra.Command {
	status := &cobra.Command{Use: "status", Short: "Count the held operations, and describe the private layers, the daemon and its tasks"}
	return a.verb(status, func(daemon client.Client, _ api.Ref) error {
		status, err := daemon.Status()
		if err != nil {
			return err
		}
		status.Sync = withOtherChains(daemon.Home, status.Sync)
		if status.Agents, status.Layers = runningAgents(daemon), measureLayers(daemon.Home); a.json {
			return a.printJSON(status)
		}
		fmt.Fprintf(a.out, "home        %s\n", display.Harmless(status.Home))
		fmt.Fprintf(a.out, "held        %s\n", heldLine(status.Held))
		a.printChains(status.Sync)
		for _, layers := range status.Layers {
			fmt.Fprintf(a.out, "layers      %s, last used %s\n", describeLayers(layers), layers.Used.Local().Format(time.DateTime))
		}
		if !status.Running {
			fmt.Fprintln(a.out, "daemon      not running; the next command starts it")
			return nil
		}
		fmt.Fprintf(a.out, "daemon      pid %d\n", status.Daemon.PID)
		fmt.Fprintf(a.out, "containerd  --address %s --namespace %s\n", display.Word(status.Containerd.Address), status.Containerd.Namespace)
		for _, agent := range status.Agents {
			fmt.Fprintf(a.out, "agent       %s, running as %s since %s\n", agentAndPlace(agent), agent.ID, agent.Started.Local().Format(time.DateTime))
		}
		for _, task := range status.Tasks {
			fmt.Fprintf(a.out, "task        %s, pid %d, %s running, in %s, profile %s\n",
				task.ID, task.PID, count(task.Commands, "command"), display.Harmless(cmp.Or(task.Workspace, "no workspace")), display.Harmless(task.Profile))
		}
		return nil
	})
}

// runningAgents returns none if the daemon does not tell, as one of another release would not.
func runningAgents(daemon client.Client) []api.Job {
	jobs, _ := daemon.Jobs()
	return slices.DeleteFunc(jobs, func(job api.Job) bool { return job.Agent == "" })
}

func agentAndPlace(agent api.Job) string {
	return display.Harmless(agent.Agent + " in " + cmp.Or(agent.Workspace, "no workspace"))
}

func heldLine(held *int) string {
	switch {
	case held == nil:
		return "not known until the daemon starts; `clawrun log --held` starts it, and lists them"
	case *held == 0:
		return "nothing"
	default:
		return count(*held, "operation") + "; see `clawrun log --held`"
	}
}

func (a *app) stopCommand() *cobra.Command {
	stop := &cobra.Command{Use: "stop", Short: "End the running agents and commands, the managed browser and the daemon; history stays"}
	return a.verb(stop, func(daemon client.Client, _ api.Ref) error {
		agents := runningAgents(daemon)
		err := daemon.Stop()
		for i := 0; i < len(agents) && err == nil; i++ {
			shell.Say("ended the agent " + agentAndPlace(agents[i]) + "; what it wrote is in history")
		}
		switch {
		case err != nil && !errors.Is(err, client.ErrNotRunning):
			return err
		case a.json:
			return a.printJSON(struct {
				Stopped bool `json:"stopped"`
			}{err == nil})
		}
		return nil
	})
}
