package verbs

import (
	"github.com/spf13/cobra"

	"clawrun/internal/cli/shell"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "clawrun",
		Version: Version(),
		Short:   "Run an agent's commands confined, and undo any of them",
		Long: `Run a command with your processes, browser and secrets out of its reach, and
keep what is needed to undo its changes to the workspace. A change to your
other files in home is held until you approve it.

  clawrun [flags] -- CMD [ARG...]             a program
  clawrun [flags] -c STRING [NAME [ARG...]]   a line for bash; bash's own flags pass through
  clawrun [flags] FILE [ARG...]               a script
  clawrun [flags]                             bash, on the terminal or on stdin

The exit status is the command's, or 75 (held), 77 (denied), 124 (timed out),
125 (clawrun failed or was misused), 126 (cannot execute), 127 (not found).`,
		Example: `  clawrun -- git clean -fdx
  clawrun log
  rollback 7f3a9c21d04e
  clawrun setup claude`,
	}
	shell.AddFlags(root.Flags())
	root.Flags().Bool("version", false, "version for clawrun") // Otherwise cobra would add -v, which belongs to bash.
	verbHelp := root.HelpFunc()
	root.SetHelpFunc(func(verb *cobra.Command, args []string) {
		if verb == root {
			printOverview(root)
		} else {
			verbHelp(verb, args)
		}
	})
	return root
}
