package verbs

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/sandbox/command"
)

// mcpInsideAgent lets a whole agent start the verb mcp inside its task.
func (a *app) mcpInsideAgent(verb *cobra.Command) *cobra.Command {
	elsewhere := verb.RunE
	verb.RunE = func(_ *cobra.Command, args []string) error {
		switch {
		case !shell.InsideAgent():
			return elsewhere(verb, args)
		case verb.Flags().Changed("workspace") || verb.Flags().Changed("profile"):
			return api.Fail(api.Denied, "inside `clawrun agent`, mcp has the workspace and profile that the user chose at the agent's start; leave --workspace and --profile out")
		case a.daemonSide == nil:
			return shell.ExecDaemonSide(os.Args[1:])
		}
		return a.serveMCPInside()
	}
	return verb
}

// serveMCPInside names only a directory in each request, since the daemon gives it the agent's own access.
func (a *app) serveMCPInside() error {
	daemon := client.Client{Inside: true, Agent: true}
	here, err := shell.Surroundings(daemon)
	if err != nil {
		return err
	}
	top, _ := here.Find()
	top = cmp.Or(top, here.Dir)
	locate := func(dir string) (api.Run, error) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(top, dir)
		}
		_, err := os.Stat(dir)
		return api.Run{Workspace: top, Command: command.Spec{Dir: dir}}, err
	}
	return a.daemonSide.MCP(daemon, Version(), locate, func() (api.Run, error) { return locate("") })
}
