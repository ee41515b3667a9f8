// Clawrund is clawrun's daemon. The same program serves as the tools inside a task, and as the daemon-side verbs.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"clawrun/internal/agent/fakemodel"
	"clawrun/internal/agent/supervisor"
	"clawrun/internal/agent/turns"
	"clawrun/internal/broker/guest"
	"clawrun/internal/cli/desktop"
	"clawrun/internal/cli/shell"
	"clawrun/internal/cli/verbs"
	"clawrun/internal/client"
	"clawrun/internal/daemon/server"
)

func main() {
	guest.Run()
	client.RunLingering()
	fakemodel.RunHelper()
	supervisor.RunHelper()
	turns.RunHelper()
	server.RunHelper()
	desktop.RunHelper()
	if len(os.Args) > 1 && os.Args[1] == shell.DaemonSideArgument {
		os.Exit(verbs.Clawrun(os.Args[2:], daemonSide))
	}
	// A daemon of an earlier release starts its tasks' shims like this, even once the program has been replaced.
	if len(os.Args) > 1 && os.Args[1] == "-namespace" {
		fmt.Fprintln(os.Stderr, "clawrun has been upgraded since the running clawrund started")
		os.Exit(1)
	}

	root := &cobra.Command{
		Use:   "clawrund",
		Short: "Start clawrun's daemon in the background",
		Long: `Start clawrun's daemon in the background, unless it is running.

There is no need to: clawrun does so itself, and the daemon leaves when idle.`,
		Version:           verbs.Version(),
		Args:              cobra.NoArgs,
		RunE:              func(*cobra.Command, []string) error { return server.Launch() },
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
	options := server.Options{Version: verbs.Version(), NewSyncer: newSyncer}
	serve := &cobra.Command{
		Use:    "serve",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return server.Serve(options) },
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
