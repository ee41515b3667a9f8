package main

import (
	"context"
	"io"

	"clawrun/internal/audit"
	"clawrun/internal/bait"
	"clawrun/internal/bugreport"
	"clawrun/internal/cli"
	"clawrun/internal/client"
	"clawrun/internal/doctor"
	"clawrun/internal/mcpserver"
	"clawrun/internal/setup"
	"clawrun/internal/timeline"
	"clawrun/internal/wire"
)

var heavy = &cli.Heavy{
	Setup: func(daemon client.Client, options cli.Setup) (bool, error) {
		return setup.Run(daemon.Home, setup.Options(options))
	},
	Doctor: func(daemon client.Client, workspace string) []wire.Finding {
		return doctor.Check(daemon.Home, workspace)
	},
	Report: func(daemon client.Client, workspace string) wire.BugReport {
		return bugreport.Gather(daemon.Home, cli.Version(), func() []wire.Finding { return doctor.Check(daemon.Home, workspace) })
	},
	AppArmor: doctor.AppArmor,
	MCP: func(daemon client.Client, version string, locate func(string) (wire.Run, error), own func() (wire.Run, error)) error {
		return mcpserver.Serve(context.Background(), mcpserver.Options{Daemon: daemon, Version: version, Locate: locate, Own: own})
	},
	Audit: audit.Run,
	Timeline: func(daemon client.Client, of cli.Timeline, out io.Writer) (err error) {
		var page timeline.Page
		if of.Transcript != "" {
			page, err = timeline.OfTranscript(of.Transcript, of.Session, of.Policy)
		} else {
			page, err = timeline.OfRun(daemon, of.Run, of.Workspace)
		}
		if err != nil {
			return err
		}
		return page.Write(out)
	},
	Test: bait.Try,
}
