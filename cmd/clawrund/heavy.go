package main

import (
	"context"

	"clawrun/internal/cli"
	"clawrun/internal/client"
	"clawrun/internal/doctor"
	"clawrun/internal/mcpserver"
	"clawrun/internal/setup"
	"clawrun/internal/wire"
)

var heavy = &cli.Heavy{
	Setup: func(daemon client.Client, options cli.Setup) (bool, error) {
		return setup.Run(daemon.Home, setup.Options(options))
	},
	Doctor: func(daemon client.Client, workspace string) []wire.Finding {
		return doctor.Check(daemon.Home, workspace)
	},
	AppArmor: doctor.AppArmor,
	MCP: func(daemon client.Client, version string, locate func(string) (wire.Run, error), own func() (wire.Run, error)) error {
		return mcpserver.Serve(context.Background(), mcpserver.Options{Daemon: daemon, Version: version, Locate: locate, Own: own})
	},
}
