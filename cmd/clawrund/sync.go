package main

import (
	"context"
	"fmt"
	"os"

	"clawrun/internal/api"
	"clawrun/internal/client"
	"clawrun/internal/daemon/server"
	"clawrun/internal/team/spans"
	"clawrun/internal/team/syncer"
)

// syncNow is `clawrun sync`. A collector of spans that fails does not fail it, since the record is safe.
// Spans have no pseudonyms, so an anonymized sync exports none.
func syncNow(daemon client.Client, asked api.Sync) (api.Synced, error) {
	machine := syncer.Machine{
		Home: daemon.Home, Settings: daemon.Home.Settings(), UID: os.Geteuid(), Getenv: os.Getenv,
		Ask: func(request api.Request) (api.Reply, error) { return daemon.Ask(request, nil) },
	}
	synced, err := machine.Sync(context.Background(), asked)
	if synced.Device != "" && !synced.Anonymized && spans.Configured() {
		say := func(lines ...string) { synced.Notes = append(synced.Notes, lines...) }
		if _, err := spans.Export(context.Background(), daemon, say); err != nil {
			say(fmt.Sprint("the spans were not exported: ", err))
		}
	}
	return synced, err
}

func newSyncer(options server.Options, source server.SyncSource) server.Syncer {
	machine := syncer.Machine{Home: options.Home, Settings: options.Settings, UID: options.UID, Ask: source.Ask}
	return syncer.NewBackground(machine, source.Changed, source.Held)
}
