package main

import (
	"context"
	"io"

	"clawrun/internal/agent/audit"
	"clawrun/internal/agent/contract"
	"clawrun/internal/agent/injection"
	"clawrun/internal/agent/mcp"
	"clawrun/internal/agent/setup"
	"clawrun/internal/agent/supervisor"
	"clawrun/internal/agent/timeline"
	"clawrun/internal/api"
	"clawrun/internal/cli/bugreport"
	"clawrun/internal/cli/doctor"
	"clawrun/internal/cli/inbox"
	"clawrun/internal/cli/verbs"
	"clawrun/internal/client"
	"clawrun/internal/policy/requests"
	"clawrun/internal/team/fsck"
	"clawrun/internal/team/remote"
	"clawrun/internal/team/spans"
)

var daemonSide = &verbs.DaemonSide{
	Setup: func(daemon client.Client, options verbs.Setup) (bool, error) {
		return setup.Run(daemon.Home, setup.Options(options))
	},
	Doctor: func(daemon client.Client, workspace string) []api.Finding {
		return doctor.Check(daemon.Home, workspace)
	},
	Report: func(daemon client.Client, workspace string) api.BugReport {
		return bugreport.Gather(daemon.Home, verbs.Version(), func() []api.Finding { return doctor.Check(daemon.Home, workspace) })
	},
	CheckTeam: func(daemon client.Client, options api.CheckTeam) (api.TeamChecked, error) {
		return fsck.Run(context.Background(), daemon.Home, options)
	},
	AppArmor: doctor.AppArmor,
	MCP: func(daemon client.Client, version string, locate func(string) (api.Run, error), own func() (api.Run, error)) error {
		return mcp.Serve(context.Background(), mcp.Options{Daemon: daemon, Version: version, Locate: locate, Own: own})
	},
	Audit: audit.Run,
	Timeline: func(daemon client.Client, of verbs.Timeline, out io.Writer) (err error) {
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
	Test:      injection.Run,
	Supervise: supervisor.Run,
	Inbox:     inbox.Run,
	Verify:    contract.Verify,
	Sync:      syncNow,
	Fleet:     openFleet,
	Schemas:   requests.CheckSchemas,
	Answer:    remote.Answer,
	Spans:     spans.Export,
}
