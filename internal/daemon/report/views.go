// Package report turns the store's records and errors into what clients are told.
package report

import (
	"cmp"
	"iter"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/daemon/gitpatch"
	"clawrun/internal/format/contact"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/gitchange"
	"clawrun/internal/format/shellparse"
	"clawrun/snapshot"
)

// Operation returns an operation as clients see it.
func Operation(op snapshot.Operation) api.Operation {
	var judgement *api.Judgement
	if v := op.Verdict; v.Decision != "" {
		judgement = &api.Judgement{Decision: api.Decision(v.Decision), Risk: v.Risk, Reason: v.Reason, AskedBy: v.AskedBy, Because: v.Because}
	}
	var answer *api.Answer
	if given := op.Answer; given != nil {
		answer = &api.Answer{Approved: given.Approved, Route: api.Route(given.Route), Reason: given.Reason}
		if p := given.Proof; p != nil {
			answer.Proof = &api.Proof{Level: api.ProofLevel(p.Level), Hash: p.Hash, Checker: p.Checker, Signature: p.Signature, Signer: p.Signer, Key: p.Key}
		}
	}
	if op.Step != nil {
		op.Argv = []string{} // In JSON it is always a list.
	}
	var sudo *api.Sudo
	if op.Sudo != nil {
		sudo = &api.Sudo{Line: op.Sudo.Line, Output: op.Sudo.Output}
	}
	return api.Operation{
		User: op.User, Judgement: judgement, Answer: answer, Sudo: sudo, Step: Step(op.Step),
		ID: op.ID, Kind: string(op.Kind), State: string(op.State), Mode: string(op.Mode),
		Workspace: op.Workspace, Dir: op.Dir, Argv: op.Argv, Intent: op.Intent, ExitCode: op.ExitCode,
		Started: op.Started.UTC().Truncate(time.Second), DurationMS: op.Duration.Milliseconds(),
		Reason: op.Reason, Reverts: op.Reverts, RolledBackBy: op.RevertedBy, Summary: api.Summary(op.Summary),
		Profile: op.Profile, RemovedEnv: op.Removed, SplitFrom: op.SplitFrom, Job: op.Job,
		Command: CommandOf(op), Request: op.Request, Run: op.Run, Partial: op.Partial, Connections: op.Contacts, Places: op.Places,
		Requests: op.Requests.Requests, RequestsOmitted: op.Requests.Omitted,
		Tables: Tables(op.Databases), GitAccount: GitAccount(op.Git, op.Databases), NotUndone: Reach(op).NotUndone(), UsedDocker: slices.ContainsFunc(op.Contacts, api.IsEngine),
	}
}

// Reach returns what an operation did outside its files.
func Reach(op snapshot.Operation) contact.Reach {
	return contact.Reach{Contacts: op.Contacts, Databases: op.Databases, Requests: op.Requests}
}

// CommandOf returns a command as its author wrote it.
func CommandOf(op snapshot.Operation) string {
	if op.Line != "" {
		return op.Line
	} else if line, found := shellparse.Inner(op.Argv); found {
		return line
	}
	return display.CommandLine(op.Argv)
}

var typeNames = map[uint32]string{
	unix.S_IFREG: "file", unix.S_IFDIR: "directory", unix.S_IFLNK: "symlink", unix.S_IFIFO: "fifo",
	unix.S_IFSOCK: "socket", unix.S_IFCHR: "device", unix.S_IFBLK: "device",
}

func changeView(effect snapshot.Effect) api.Change {
	unlessText := func(name string) []byte {
		if utf8.ValidString(name) {
			return nil
		}
		return []byte(name)
	}
	return api.Change{
		Path: effect.Path, PathBytes: unlessText(effect.Path), From: effect.From, FromBytes: unlessText(effect.From),
		Change: string(effect.Kind), Type: typeNames[cmp.Or(effect.After.Mode(), effect.Before.Mode())&unix.S_IFMT],
	}
}

// batchSize changes go in one reply, so that a list of any length takes little memory.
const batchSize = 4096

// SendChanges sends a list of changes in batches, with those to databases first.
func SendChanges(send func(api.Reply) error, databases []dbimage.Summary, effects iter.Seq[snapshot.Effect]) error {
	batch := DatabaseChanges(databases)
	for effect := range effects {
		if batch = append(batch, changeView(effect)); len(batch) >= batchSize {
			if err := send(api.Reply{Changes: batch}); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return send(api.Reply{Changes: batch})
}

// Conflict returns a conflict as clients see it. by names the later operation that caused it, if one did.
func Conflict(conflict snapshot.Conflict, by string) api.Conflict {
	view := api.Conflict{Path: conflict.Path, Reason: conflict.Reason, By: by, Database: conflict.Database, Later: by != "" || conflict.Operation != "" || !conflict.Lasting(), InUse: conflict.InUse()}
	if part, isGits := gitchange.OfPath(conflict.Path); isGits && conflict.Database == "" {
		view.Git = conflictInGit(part, conflict.Reason)
	}
	return view
}

// Conflicts returns the conflicts of an apply as clients see them.
func Conflicts(conflicts []snapshot.Conflict) []api.Conflict {
	views := make([]api.Conflict, len(conflicts))
	for i, conflict := range conflicts {
		views[i] = Conflict(conflict, "")
	}
	return views
}

// SendStats sends the size of each change in batches.
func SendStats(send func(api.Reply) error, databases []dbimage.Summary, effects iter.Seq[snapshot.Effect]) error {
	var batch []api.FileStat
	for _, change := range DatabaseChanges(databases) {
		batch = append(batch, api.FileStat{Change: change})
	}
	for effect := range effects {
		size, err := gitpatch.Measure(effect)
		batch = append(batch, api.FileStat{Change: changeView(effect), Insertions: size.Insertions, Deletions: size.Deletions, Binary: size.Binary})
		if err == nil && len(batch) >= batchSize {
			err, batch = send(api.Reply{Stats: batch}), batch[:0]
		}
		if err != nil {
			return err
		}
	}
	return send(api.Reply{Stats: batch})
}

// Touches reports whether passes accepts an effect's path or, for a rename, its old path.
func Touches(op snapshot.Operation, effect snapshot.Effect, passes func(absolute string) bool) bool {
	return passes(op.Absolute(effect.Path)) || effect.From != "" && passes(op.Absolute(effect.From))
}
