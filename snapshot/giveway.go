package snapshot

import (
	"errors"
	"path"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// commitAttempts bounds how often a commit is tried while other programs keep writing to its caches.
const commitAttempts = 5

// Yielded returns the discarded operations that hold the command's versions of the caches which
// the latest Commit left to another program.
func (st *Stage) Yielded() []Operation { return st.yielded }

// applyBesideOthers applies the saved changes, and tries again if all that got in their way was harmless.
func (st *Stage) applyBesideOthers(quiescent bool) (Applied, error) {
	for attempt := 1; ; attempt++ {
		if err := st.giveWay(attempt > 1); err != nil {
			return Applied{}, err
		}
		donors := map[string]*safefs.Dir{}
		for _, l := range st.layers {
			if quiescent && !st.split && !st.open && !l.Outside {
				donors[l.Path] = l.result.Donor()
			}
		}
		fallback := st.record.in(StateHeld, "")
		fallback.Unsettled = fallback.changesDatabases()
		applied, err := st.workspace.applyOver(st.layers[0].Rebuildable.Patterns, st.record.in(StateCommitted, ""), &fallback, st.parts, donors)
		clash, clashes := errors.AsType[*ConflictError](err)
		if !clashes || errors.Is(err, ErrPartlyApplied) || attempt == commitAttempts {
			return applied, err
		}
		st.split = true // The attempt may have left the upper's files with other programs.
		if !st.adapt(clash.Conflicts[0], attempt == commitAttempts-1) {
			return applied, err
		}
	}
}

// adapt reports whether the changes could be fitted to the roots as they are now. If not, they stay as they were.
func (st *Stage) adapt(conflict Conflict, last bool) bool {
	if conflict.Lasting() {
		return false
	}
	adapted := slices.Clone(st.parts)
	for i := range adapted {
		p := &adapted[i]
		p.changes = slices.Clone(p.changes)
		l := st.layerOf(*p)
		defer l.consultGit(st.store)()
		result := l.result
		absolute := conflict.Path
		if !path.IsAbs(absolute) {
			absolute = path.Join(st.record.Workspace, absolute)
		}
		if conflict.Reason == tree.ReasonGitLock && safefs.Within(absolute, p.root) && !result.AwaitGit(p.changes, absolute[len(p.root)+1:]) {
			return false
		}
		var harmless bool
		if p.changes, harmless = result.Adapt(p.changes, st.store.blobs, last); !harmless {
			return false
		}
	}
	st.parts = adapted
	return true
}

func (st *Stage) layerOf(p part) *layer {
	return st.layers[slices.IndexFunc(st.layers, func(l *layer) bool { return l.Path == p.root })]
}

// giveWay takes the changes that yield out of the stage, and keeps them in history. adapted means that the rest must be saved in any case.
func (st *Stage) giveWay(adapted bool) error {
	var rest, yielded []part
	for _, p := range st.parts {
		result := st.layerOf(p).result
		if len(result.Needless) > 0 {
			p.changes, _ = tree.Split(p.changes, func(name string) bool { return result.Needless[name] })
		}
		if len(result.Yielded) > 0 {
			var taken []tree.Change
			if p.changes, taken = tree.Split(p.changes, func(name string) bool { return result.Yielded[name] }); len(taken) > 0 {
				yielded = append(yielded, part{p.root, p.transient, taken})
			}
		}
		if len(p.changes) > 0 {
			rest = append(rest, p)
		}
	}
	if !adapted && len(yielded) == 0 {
		return nil
	}
	own, err := st.store.save(st.record, rest, stillSaved(rest))
	if err == nil && len(yielded) > 0 {
		var other record
		other, err = st.store.save(st.record.in(StateDiscarded, "another program was writing these caches, and its versions stay"), yielded, stillSaved(yielded))
		if other.ID, other.SplitFrom, other.Databases, other.Requests = randomID(), st.record.ID, nil, other.Requests.HostsOnly(); err == nil {
			err = st.store.writeDurably(other)
		}
		st.yielded = append(st.yielded, other.operation())
	}
	if err == nil {
		st.record, st.parts, st.split = own, rest, true
	}
	return err
}

// stillSaved stands in for saving content that has been put into the store already.
func stillSaved(parts []part) func(*blob.Store) error {
	return func(blobs *blob.Store) error {
		lost := func(entry *tree.Entry) bool {
			return entry.IsFile() && !(tree.Content{Chunks: entry.Content.SavedChunks()}).SavedIn(blobs)
		}
		for _, p := range parts {
			if tree.Any(p.changes, func(c tree.Change) bool { return c.NeedsContent() && (lost(c.Before) || lost(c.After)) }) {
				return blob.ErrUnavailable
			}
		}
		return nil
	}
}
