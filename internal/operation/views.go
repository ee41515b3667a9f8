package operation

import (
	"cmp"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"clawrun/internal/patch"
	"clawrun/internal/wire"
	"clawrun/snapshot"
)

func viewOf(op snapshot.Operation) wire.Operation {
	return wire.Operation{
		ID: op.ID, Kind: string(op.Kind), State: string(op.State), Mode: string(op.Mode),
		Workspace: op.Workspace, Dir: op.Dir, Argv: op.Argv, Intent: op.Intent, ExitCode: op.ExitCode,
		Started: op.Started.UTC().Truncate(time.Second), DurationMS: op.Duration.Milliseconds(),
		Reason: op.Reason, Reverts: op.Reverts, RolledBackBy: op.RevertedBy, Summary: wire.Summary(op.Summary),
		Profile: op.Profile, RemovedEnv: op.Removed, SplitFrom: op.SplitFrom, Job: op.Job,
	}
}

func (s *Service) detailedView(op snapshot.Operation) (wire.Operation, error) {
	view := viewOf(op)
	changes, err := s.changesOf(op)
	view.Changes = changeViews(changes)
	return view, err
}

var typeNames = map[uint32]string{
	unix.S_IFREG: "file", unix.S_IFDIR: "directory", unix.S_IFLNK: "symlink", unix.S_IFIFO: "fifo",
	unix.S_IFSOCK: "socket", unix.S_IFCHR: "device", unix.S_IFBLK: "device",
}

func changeView(effect snapshot.Effect) wire.Change {
	unlessText := func(name string) []byte {
		if utf8.ValidString(name) {
			return nil
		}
		return []byte(name)
	}
	return wire.Change{
		Path: effect.Path, PathBytes: unlessText(effect.Path), From: effect.From, FromBytes: unlessText(effect.From),
		Change: string(effect.Kind), Type: typeNames[cmp.Or(effect.After.Mode(), effect.Before.Mode())&unix.S_IFMT],
	}
}

func changeViews(changes snapshot.ChangeSet) []wire.Change {
	views := []wire.Change{}
	for _, effect := range changes.Outline() {
		views = append(views, changeView(effect))
	}
	return views
}

func statViews(effects []snapshot.Effect) ([]wire.FileStat, error) {
	var stats []wire.FileStat
	for _, effect := range effects {
		size, err := patch.Measure(effect)
		if err != nil {
			return nil, err
		}
		stats = append(stats, wire.FileStat{Change: changeView(effect), Insertions: size.Insertions, Deletions: size.Deletions, Binary: size.Binary})
	}
	return stats, nil
}

func conflictViews(conflicts []snapshot.Conflict) []wire.Conflict {
	views := make([]wire.Conflict, len(conflicts))
	for i, conflict := range conflicts {
		views[i] = wire.Conflict{Path: conflict.Path, Reason: conflict.Reason}
	}
	return views
}
