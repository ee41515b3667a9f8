package operation

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/config/settings"
	"clawrun/snapshot"
)

// LoadSettings reads them as they are now, and holds later commands to their reserve.
func (s *Service) LoadSettings() (settings.History, error) {
	history, err := settings.Load(s.Settings)
	if err == nil {
		s.history.Store(&history)
	}
	return history, err
}

// Reserve returns the bytes that commands leave free on a volume of a given size.
func (s *Service) Reserve(volume int64) int64 {
	if history := s.history.Load(); history != nil {
		return history.ReserveOn(volume)
	}
	return 0 // no command has run, and recovery may use it all
}

// RetentionOf returns what a collection keeps under these settings.
func RetentionOf(history settings.History) snapshot.Retention {
	return snapshot.Retention{Age: time.Duration(history.Keep), Size: int64(history.MaxSize), Grace: time.Duration(history.KeepAtLeast)}
}

func (a asker) collect(ctx context.Context, request *api.Collect) (reply api.Reply, err error) {
	history, err := a.LoadSettings()
	if err != nil {
		return reply, err
	}
	retention := RetentionOf(history)
	retention.ForgetDamaged, retention.DryRun = request.ForgetDamaged, request.DryRun
	if request.OlderThan != nil {
		retention.Age = *request.OlderThan
	}
	if request.MaxSize != nil {
		retention.Size, retention.Grace = *request.MaxSize, 0
	}
	collected, err := a.Store.Collect(ctx, retention, a.progress)
	switch {
	case errors.Is(err, snapshot.ErrDamaged):
		return reply, fmt.Errorf("collected nothing, since the store is damaged (%w); `clawrun fsck` says what is lost, "+
			"and unless you can restore it from a backup, `clawrun gc --forget-damaged` gives it up", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return reply, fmt.Errorf("could not finish collecting (%w), which harms no operation that is kept; it needs room for a copy of the journal, so free a little space first", err)
	case err != nil:
		return reply, fmt.Errorf("could not finish collecting (%w), which harms no operation that is kept; %s", err, remedyFor(err))
	}
	reply.Collected = &api.Collected{DryRun: request.DryRun, Expired: collected.Expired, Kept: collected.Kept, Freed: collected.Freed, Size: collected.Size}
	if collected.Size > retention.Size {
		spared := "held and running operations, and the last change, are always kept"
		if retention.Grace > 0 {
			spared = fmt.Sprintf("all of the last %v is kept (keep_at_least), unless you give --max-size", history.KeepAtLeast)
		}
		reply.Notes = []string{fmt.Sprintf("history is still over %v: %s", settings.Size(retention.Size), spared)}
	}
	return reply, nil
}

func (a asker) check(ctx context.Context) (api.Reply, error) {
	checked, err := a.Store.Check(ctx, a.progress)
	if err != nil {
		return api.Reply{}, fmt.Errorf("cannot check the store (%w); %s", err, remedyFor(err))
	}
	view := &api.Checked{
		OK:         checked.BadBlobs+checked.Gaps+len(checked.Damage) == 0,
		Operations: checked.Operations, Blobs: checked.Blobs, BadBlobs: checked.BadBlobs, Gaps: checked.Gaps, Damage: []api.Damage{},
	}
	for _, damage := range checked.Damage {
		op, _ := a.Store.Find(damage.ID) // its every record may be lost
		view.Damage = append(view.Damage, api.Damage{ID: damage.ID, Lost: string(damage.Kind), Command: commandOf(op), Paths: damage.Paths})
	}
	return api.Reply{Checked: view}, nil
}
