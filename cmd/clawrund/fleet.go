package main

import (
	"context"
	"io"
	"os"

	"clawrun/internal/agent/timeline"
	"clawrun/internal/cli/verbs"
	"clawrun/internal/client"
	"clawrun/internal/team/fleet"
)

// fleetWithPages adds timelines to a fleet.
type fleetWithPages struct {
	*fleet.Fleet
	url string
}

func openFleet(daemon client.Client, url string) (verbs.Fleet, error) {
	opened, err := fleet.Open(context.Background(), daemon.Home, url, os.Getenv)
	return fleetWithPages{opened, url}, err
}

func (f fleetWithPages) Timeline(run, device string, out io.Writer) error {
	page, err := timeline.OfFleet(f.Fleet, f.url, run, device)
	if err != nil {
		return err
	}
	return page.Write(out)
}
