package operation

import (
	"cmp"
	"iter"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"clawrun/internal/display"
	"clawrun/internal/mode"
	"clawrun/internal/patch"
	"clawrun/internal/wire"
	"clawrun/snapshot"
)

func viewOf(op snapshot.Operation) wire.Operation {
	var judgement *wire.Judgement
	if v := op.Verdict; v.Decision != "" {
		judgement = &wire.Judgement{Decision: wire.Decision(v.Decision), Risk: v.Risk, Reason: v.Reason, AskedBy: v.AskedBy, Because: v.Because}
	}
	return wire.Operation{
		User: op.User, Judgement: judgement,
		ID: op.ID, Kind: string(op.Kind), State: string(op.State), Mode: string(op.Mode),
		Workspace: op.Workspace, Dir: op.Dir, Argv: op.Argv, Intent: op.Intent, ExitCode: op.ExitCode,
		Started: op.Started.UTC().Truncate(time.Second), DurationMS: op.Duration.Milliseconds(),
		Reason: op.Reason, Reverts: op.Reverts, RolledBackBy: op.RevertedBy, Summary: wire.Summary(op.Summary),
		Profile: op.Profile, RemovedEnv: op.Removed, SplitFrom: op.SplitFrom, Job: op.Job,
		Command: commandOf(op), Request: op.Request, Run: op.Run, Partial: op.Partial, Connections: op.Contacts, Places: op.Places,
	}
}

// commandOf returns a command as its author wrote it.
func commandOf(op snapshot.Operation) string {
	if op.Line != "" {
		return op.Line
	} else if line, found := mode.Inner(op.Argv); found {
		return line
	}
	return display.CommandLine(op.Argv)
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

// batchSize changes go in one reply, so that a list of any length takes little memory.
const batchSize = 4096

func sendChanges(send func(wire.Reply) error, effects iter.Seq[snapshot.Effect]) error {
	var batch []wire.Change
	for effect := range effects {
		if batch = append(batch, changeView(effect)); len(batch) == batchSize {
			if err := send(wire.Reply{Changes: batch}); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return send(wire.Reply{Changes: batch})
}

func sendStats(send func(wire.Reply) error, effects iter.Seq[snapshot.Effect]) error {
	var batch []wire.FileStat
	for effect := range effects {
		size, err := patch.Measure(effect)
		batch = append(batch, wire.FileStat{Change: changeView(effect), Insertions: size.Insertions, Deletions: size.Deletions, Binary: size.Binary})
		if err == nil && len(batch) == batchSize {
			err, batch = send(wire.Reply{Stats: batch}), batch[:0]
		}
		if err != nil {
			return err
		}
	}
	return send(wire.Reply{Stats: batch})
}

func conflictView(conflict snapshot.Conflict, by string) wire.Conflict {
	return wire.Conflict{Path: conflict.Path, Reason: conflict.Reason, By: by, Later: by != "" || conflict.Operation != "" || !conflict.Lasting(), InUse: conflict.InUse()}
}

func conflictViews(conflicts []snapshot.Conflict) []wire.Conflict {
	views := make([]wire.Conflict, len(conflicts))
	for i, conflict := range conflicts {
		views[i] = conflictView(conflict, "")
	}
	return views
}
