package history

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/config/settings"
	"clawrun/internal/daemon/report"
	"clawrun/internal/daemon/retention"
	"clawrun/snapshot"
)

func (a asker) collect(ctx context.Context, request *api.Collect) (reply api.Reply, err error) {
	if request.ResetLayers != nil {
		return a.resetLayers(ctx, request)
	}
	history, err := a.Settings.Load()
	if err != nil {
		return reply, err
	}
	keep := retention.Of(history)
	keep.ForgetDamaged, keep.DryRun = request.ForgetDamaged, request.DryRun
	if request.OlderThan != nil {
		keep.Age = *request.OlderThan
	}
	if request.MaxSize != nil {
		keep.Size, keep.Grace = *request.MaxSize, 0
	}
	pruned, err := a.Layers.Prune(ctx, keep)
	if err != nil {
		reply.Notes = []string{fmt.Sprintf("could not free all the private layers that are due (%v); %s", err, report.RemedyFor(err))}
	}
	collected, err := a.Store.Collect(ctx, keep, a.progress)
	switch {
	case errors.Is(err, snapshot.ErrDamaged):
		return reply, fmt.Errorf("collected nothing, since the store is damaged (%w); `clawrun fsck` says what is lost, "+
			"and unless you can restore it from a backup, `clawrun gc --forget-damaged` gives it up", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return reply, fmt.Errorf("could not finish collecting (%w), which harms no operation that is kept; it needs room for a copy of the journal, so free a little space first", err)
	case err != nil:
		return reply, fmt.Errorf("could not finish collecting (%w), which harms no operation that is kept; %s", err, report.RemedyFor(err))
	}
	reply.Collected = withLayers(&api.Collected{DryRun: request.DryRun, Expired: collected.Expired, Kept: collected.Kept, Freed: collected.Freed, Size: collected.Size}, pruned)
	if collected.Size > keep.Size {
		spared := "held and running operations, and the last change, are always kept"
		if keep.Grace > 0 {
			spared = fmt.Sprintf("all of the last %v is kept (keep_at_least), unless you give --max-size", history.KeepAtLeast)
		}
		reply.Notes = append(reply.Notes, fmt.Sprintf("history is still over %v: %s", settings.Size(keep.Size), spared))
	}
	if pruned.Size > 0 && pruned.Size > keep.Size-collected.Size {
		reply.Notes = append(reply.Notes, fmt.Sprintf("private layers still take %v: none is freed while a command or job uses it; `clawrun ps` lists those", settings.Size(pruned.Size)))
	}
	return reply, nil
}

func (a asker) check(ctx context.Context) (api.Reply, error) {
	checked, err := a.Store.Check(ctx, a.progress)
	if err != nil {
		return api.Reply{}, fmt.Errorf("cannot check the store (%w); %s", err, report.RemedyFor(err))
	}
	view := &api.Checked{
		OK:         checked.BadBlobs+checked.Gaps+len(checked.Damage) == 0,
		Operations: checked.Operations, Blobs: checked.Blobs, BadBlobs: checked.BadBlobs, Gaps: checked.Gaps, Damage: []api.Damage{},
	}
	for _, damage := range checked.Damage {
		op, _ := a.Store.Find(damage.ID) // All of the operation's records may be lost.
		view.Damage = append(view.Damage, api.Damage{ID: damage.ID, Lost: string(damage.Kind), Command: report.CommandOf(op), Paths: damage.Paths})
	}
	if err := a.Gate().Check(ctx, view); err != nil {
		return api.Reply{}, fmt.Errorf("cannot check the proofs of approval (%w); %s", err, report.RemedyFor(err))
	}
	return api.Reply{Checked: view}, nil
}
