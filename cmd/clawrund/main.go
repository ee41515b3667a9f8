// Clawrund is clawrun's daemon, and also the shim, the init and the tools of its tasks.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"clawrun/internal/cli"
	"clawrun/internal/client"
	"clawrun/internal/daemon"
	"clawrun/internal/scripted"
	"clawrun/internal/shell"
	"clawrun/internal/tools"
	"clawrun/sandbox"
)

func main() {
	tools.Run()
	client.RunLingering()
	sandbox.RunHelper()
	scripted.RunHelper()
	daemon.RunHelper()
	if len(os.Args) > 1 && os.Args[1] == shell.HeavyArgument {
		os.Exit(cli.Clawrun(os.Args[2:], heavy))
	}

	root := &cobra.Command{
		Use:   "clawrund",
		Short: "Start clawrun's daemon in the background",
		Long: `Start clawrun's daemon in the background, unless it is running.

There is no need to: clawrun does so itself, and the daemon leaves when idle.`,
		Version:           cli.Version(),
		Args:              cobra.NoArgs,
		RunE:              func(*cobra.Command, []string) error { return daemon.Launch() },
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(serveCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "clawrund:", err)
		os.Exit(125)
	}
}

func serveCommand() *cobra.Command {
	options := daemon.Options{Version: cli.Version()}
	serve := &cobra.Command{
		Use:    "serve",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return daemon.Serve(options) },
	}
	flags := serve.Flags()
	flags.StringVar((*string)(&options.Home), "home", "", "the state directory")
	flags.StringVar(&options.AlsoHidden, "also-hidden", "", "another state directory to hide")
	flags.StringVar(&options.Settings, "settings", "", "the file of settings")
	flags.IntVar(&options.UID, "uid", 0, "the user's ID outside this user namespace")
	flags.IntVar(&options.GID, "gid", 0, "the user's group ID outside this user namespace")
	flags.DurationVar(&options.IdleTimeout, "idle-timeout", 0, "how long to stay without clients")
	cobra.CheckErr(serve.MarkFlagRequired("home"))
	return serve
}
