package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/daemon/dbpatch"
	"clawrun/internal/daemon/gitpatch"
	"clawrun/internal/daemon/proofs"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// An answer ends once it has this many operations, or about this many bytes.
const mostUpdates, mostUpdateBytes = 1000, 4 << 20

// Since returns the next operations that have come to a new state. Only the user may see them.
func (s *Service) Since(ctx context.Context, request *api.Since) (api.Reply, error) {
	ops, end, err := s.Store.Since(request.Cursor)
	if err != nil {
		return api.Reply{}, fmt.Errorf("cannot follow the history (%w); %s", err, report.RemedyFor(err))
	}
	a, answer, size := asker{Service: s}, &api.Updates{Cursor: end}, 0
	add := func(update api.Update) {
		answer.Updates, size = append(answer.Updates, update), size+weight(update)
	}
	for op, next := range ops {
		add(a.update(ctx, op, request.Patches))
		for _, target := range a.targets(op) {
			update := a.update(ctx, target, request.Patches)
			update.Time, update.Restated = op.Ended.UTC(), true
			add(update)
		}
		if ctx.Err() != nil {
			return api.Reply{}, context.Cause(ctx) // A patch may have been cut short.
		}
		if len(answer.Updates) >= mostUpdates || size >= mostUpdateBytes {
			answer.Cursor, answer.More = next, true
			break
		}
	}
	return api.Reply{Updates: answer}, nil
}

func weight(update api.Update) int {
	size := len(update.Patch) + 2*len(update.Operation.Command)
	for _, change := range update.Operation.Changes {
		size += len(change.Path) + len(change.From)
	}
	return size
}

// targets returns the operations that a rollback took back, or brought back. They get no record of their own.
func (a asker) targets(rollback snapshot.Operation) (found []snapshot.Operation) {
	if rollback.State != snapshot.StateCommitted {
		return nil
	}
	seen := map[string]bool{}
	for ids := slices.Clone(rollback.Reverts); len(ids) > 0; ids = ids[1:] {
		if seen[ids[0]] {
			continue
		}
		seen[ids[0]] = true
		if target, err := a.Store.Find(ids[0]); err == nil {
			found, ids = append(found, target), append(ids, target.Reverts...)
		}
	}
	return found
}

func (a asker) update(ctx context.Context, op snapshot.Operation, withPatch bool) api.Update {
	update := api.Update{Time: op.Ended.UTC(), Started: op.Started.UTC(), Operation: a.inFull(op)}
	if op.State == snapshot.StateHeld {
		update.Digest = proofs.Digest(a.Store, op)
	}
	if !op.Wrote {
		return update
	}
	changes, err := report.ChangesOf(a.Store, op)
	if err != nil {
		return update // Damage must not stop the record, and the summary still counts the changes.
	}
	_ = report.SendChanges(func(batch api.Reply) error {
		update.Operation.Changes = batch.Changes[:min(len(batch.Changes), api.MostUpdateChanges)]
		return nil
	}, op.Databases[:min(len(op.Databases), api.MostUpdateChanges)], firstEffects(changes.Outline()))
	if withPatch {
		update.Patch = a.boundedPatch(ctx, op, changes)
	}
	return update
}

func firstEffects(effects iter.Seq[snapshot.Effect]) iter.Seq[snapshot.Effect] {
	return func(yield func(snapshot.Effect) bool) {
		count := 0
		for effect := range effects {
			if count++; count > api.MostUpdateChanges || !yield(effect) {
				return
			}
		}
	}
}

// largestPatched is the size of the largest file that a patch shows.
const largestPatched = 1 << 20

func isLarge(file snapshot.Version) bool { return file.Mode() != 0 && file.Size() > largestPatched }

var errPatchTooLong = errors.New("it is too long")

// patchBuffer takes writes while they fit in a patch, with room for a last line.
type patchBuffer struct{ text []byte }

func (b *patchBuffer) Write(data []byte) (int, error) {
	fits := min(len(data), api.MostPatch-1024-len(b.text))
	if b.text = append(b.text, data[:fits]...); fits < len(data) {
		return fits, errPatchTooLong
	}
	return fits, nil
}

// boundedPatch returns the start of an operation's patch. If that is not all, its last line says so.
func (a asker) boundedPatch(ctx context.Context, op snapshot.Operation, changes snapshot.ChangeSet) []byte {
	var patch patchBuffer
	leftOut := 0
	// One large file would take long to compare, and leave no room for the others.
	small := func(yield func(snapshot.Effect) bool) {
		for effect := range changes.Effects() {
			if isLarge(effect.Before) || isLarge(effect.After) {
				leftOut++
			} else if ctx.Err() != nil || !yield(effect) {
				return
			}
		}
	}
	err := dbpatch.Reading{Objects: op.Databases}.Write(&patch, changes.Databases(), changes.Rows())
	if err == nil {
		err = gitpatch.Reading{}.Write(&patch, withoutSecrets(a.envFilesOf(op), withoutCredentials(op, small)), op.Git.Changes...)
	}
	text := []byte(secret.MaskKnown(string(patch.text)))
	why := "the rest was not kept, or cannot be read"
	switch {
	case errors.Is(err, errPatchTooLong):
		why = fmt.Sprintf("it is over %d MiB", api.MostPatch>>20)
	case err == nil && leftOut == 0:
		return text
	case err == nil:
		why = fmt.Sprintf("files over %d MiB are left out (%d)", largestPatched>>20, leftOut)
	}
	return fmt.Appendf(text[:bytes.LastIndexByte(text, '\n')+1], "# This patch is incomplete: %s.\n", why)
}

// withoutSecrets gives placeholders to the env files of a set, and to any file that is named like one.
func withoutSecrets(files envfile.Set, effects iter.Seq[snapshot.Effect]) iter.Seq[snapshot.Effect] {
	isEnvFile := func(name string) bool {
		base := path.Base(name)
		return files.Has(name) || strings.HasPrefix(base, ".env") || strings.HasSuffix(base, ".env")
	}
	return func(yield func(snapshot.Effect) bool) {
		for effect := range effects {
			if isEnvFile(effect.Path) || effect.From != "" && isEnvFile(effect.From) {
				show := func(content []byte) []byte { return files.Show(effect.Path, content) }
				var before, after error
				effect.Before, before = effect.Before.Rewritten(show)
				if effect.After, after = effect.After.Rewritten(show); before != nil || after != nil {
					continue // What cannot be masked stays here.
				}
			}
			if !yield(effect) {
				return
			}
		}
	}
}

// envFilesOf returns the env files by the operation's profile, or by the default if that no longer loads.
func (a asker) envFilesOf(op snapshot.Operation) envfile.Set {
	profile, err := profiles.Library(filepath.Join(filepath.Dir(a.Settings.Path), "profiles")).Load(op.Profile)
	if err != nil {
		profile, _ = profiles.Library("").Load(profiles.Default) // The built-in one always loads.
	}
	return envfile.Set{Workspace: op.Workspace, Patterns: profile.Filesystem.EnvFiles}
}
