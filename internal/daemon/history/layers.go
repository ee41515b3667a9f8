package history

import (
	"context"
	"errors"
	"fmt"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/daemon/retention"
)

func (a asker) resetLayers(ctx context.Context, request *api.Collect) (api.Reply, error) {
	reset := request.ResetLayers
	pruned, err := a.Layers.Reset(ctx, reset.Workspace, reset.Home, reset.Paths, request.DryRun)
	if errors.Is(err, retention.ErrInUse) {
		return api.Reply{}, fmt.Errorf("cannot reset the private layers of %s, since %w; `clawrun ps` lists what runs, and `clawrun stop` ends it all", reset.Workspace, retention.ErrInUse)
	} else if err != nil {
		return api.Reply{}, fmt.Errorf("could not finish resetting the private layers of %s (%w); %s", reset.Workspace, err, report.RemedyFor(err))
	}
	return api.Reply{Collected: withLayers(&api.Collected{DryRun: request.DryRun, Size: a.Store.Size()}, pruned)}, nil
}

func withLayers(collected *api.Collected, pruned retention.Pruned) *api.Collected {
	collected.FreedLayers, collected.LayersSize = api.LayersByWorkspace(pruned.Freed), pruned.Size
	return collected
}
