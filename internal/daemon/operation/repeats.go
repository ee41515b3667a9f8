package operation

import (
	"bytes"
	"compress/zlib"
	"io"
	"iter"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/rebuildable"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// attempt is changes that are about to be held.
type attempt struct {
	effects         iter.Seq[snapshot.Effect]
	databases       []dbimage.Change
	command, reason string
	// risk is that of policy's verdict, if policy is what holds them.
	risk string
}

// heldAlready returns the ID of a hold that asks the user the same question as an attempt would, or "".
func (j *Judge) heldAlready(a attempt) string {
	sameQuestion := func(op snapshot.Operation) bool {
		return op.Reason == a.reason || a.risk != "" && approval.Holds(op.Verdict) && op.Verdict.Risk == a.risk
	}
	for op, changes := range j.holdsHere(sameQuestion) {
		retried := op.Reason == a.reason && op.Dir == j.Request.Command.Dir && report.CommandOf(op) == secret.Mask(a.command)
		if !sameInDatabases(changes.Databases(), a.databases, retried) {
			continue
		} else if sameEffects(changes.Effects(), a.effects) || retried && j.repeats(changes.Effects(), a.effects) {
			return op.ID
		}
	}
	return ""
}

// partHeldAlready returns the ID of a held part of an earlier command that has these very effects, or "".
func (j *Judge) partHeldAlready(effects iter.Seq[snapshot.Effect]) string {
	for op, changes := range j.holdsHere(isHeldPart) {
		if sameEffects(changes.Effects(), effects) {
			return op.ID
		}
	}
	return ""
}

// withoutNotice is for a hold that the user has been told of.
func withoutNotice(failure *api.Failure) *api.Failure {
	failure.Notice = nil
	return failure
}

// holdsHere yields those of the workspace's held operations that are wanted, with their changes, newest first.
func (j *Judge) holdsHere(wanted func(snapshot.Operation) bool) iter.Seq2[snapshot.Operation, snapshot.ChangeSet] {
	return func(yield func(snapshot.Operation, snapshot.ChangeSet) bool) {
		for _, op := range j.service.Store.Held() {
			if op.Workspace != j.Request.Workspace || !op.Wrote || !wanted(op) {
				continue
			}
			// An operation that cannot be read cannot be approved either.
			if changes, err := j.service.Store.Changes(op.ID); err == nil && !yield(op, changes) {
				return
			}
		}
	}
}

func effectsWhere(effects iter.Seq[snapshot.Effect], wanted func(snapshot.Effect) bool) iter.Seq[snapshot.Effect] {
	return func(yield func(snapshot.Effect) bool) {
		for effect := range effects {
			if wanted(effect) && !yield(effect) {
				return
			}
		}
	}
}

// effectsAt returns the effects that taking back these paths would split off.
func effectsAt(changes snapshot.ChangeSet, paths []string) iter.Seq[snapshot.Effect] {
	tops := map[string]bool{}
	for _, name := range paths {
		tops[name] = true
	}
	return effectsWhere(changes.Effects(), func(effect snapshot.Effect) bool {
		name := effect.Path
		for !tops[name] && strings.Contains(name, "/") {
			name = name[:strings.LastIndex(name, "/")]
		}
		return tops[name] || tops[effect.From]
	})
}

func anyEffect(effects iter.Seq[snapshot.Effect], wanted func(snapshot.Effect) bool) bool {
	for range effectsWhere(effects, wanted) {
		return true
	}
	return false
}

func sameVersion(a, b snapshot.Version) bool {
	return a.Mode() == b.Mode() && (a.Mode() == 0 || a.Same(b))
}

// retimesDirectory reports whether an effect keeps a directory and its mode. A command that is quicker than the clock's tick lacks that effect.
func retimesDirectory(effect snapshot.Effect) bool {
	return effect.Kind == snapshot.Metadata && effect.After.Mode()&unix.S_IFMT == unix.S_IFDIR && effect.Before.Mode() == effect.After.Mode()
}

func sameEffects(a, b iter.Seq[snapshot.Effect]) bool {
	if doesMore := func(effect snapshot.Effect) bool { return !retimesDirectory(effect) }; anyEffect(a, doesMore) {
		a, b = effectsWhere(a, doesMore), effectsWhere(b, doesMore)
	}
	next, stop := iter.Pull(b)
	defer stop()
	for left := range a {
		if right, more := next(); !more || left.Path != right.Path || left.From != right.From || !sameVersion(left.Before, right.Before) || !sameVersion(left.After, right.After) {
			return false
		}
	}
	_, more := next()
	return !more
}

func inGit(effect snapshot.Effect) bool { return strings.Contains("/"+effect.Path, "/.git/") }

// addsGitContent reports whether an effect adds a loose blob or tree. Unlike a commit, those hold no time.
func addsGitContent(effect snapshot.Effect) bool {
	const largestCommit = 1 << 20
	if effect.Kind != snapshot.Added || !inGit(effect) || effect.After.Mode()&unix.S_IFMT != unix.S_IFREG || path.Base(path.Dir(path.Dir(effect.Path))) != "objects" {
		return false
	}
	var object bytes.Buffer
	if effect.After.Size() > largestCommit || effect.After.Copy(&object) != nil {
		return true
	}
	inflated, err := zlib.NewReader(&object)
	if err != nil {
		return false
	}
	kind := make([]byte, len("blob"))
	_, err = io.ReadFull(inflated, kind)
	return err != nil || string(kind) == "blob" || string(kind) == "tree"
}

// repeats reports whether a second run of a command made the same changes as the first, from the same state. Files in a git
// directory contain timestamps, so there only the state before and the new content are compared. Writes to caches are not compared.
func (j *Judge) repeats(earlier, later iter.Seq[snapshot.Effect]) bool {
	git := j.service.Store.Git(snapshot.ChangeSet{}, true)
	defer git.Close()
	caches := rebuildable.Set{Patterns: j.Plan.Profile.Policy.Rebuildable, Tracks: git.Tracks}
	counts := func(effect snapshot.Effect) bool {
		return addsGitContent(effect) || !inGit(effect) && (effect.Kind == snapshot.Deleted || rebuildable.PackageTree(effect.Path) != "" || !caches.Has(j.Request.Workspace, effect.Path))
	}
	starts := map[string]snapshot.Version{}
	for effect := range effectsWhere(later, inGit) {
		starts[effect.Path] = effect.Before
	}
	return sameEffects(effectsWhere(earlier, counts), effectsWhere(later, counts)) &&
		!anyEffect(effectsWhere(earlier, inGit), func(effect snapshot.Effect) bool {
			start, changed := starts[effect.Path]
			return !sameVersion(effect.Before, start) && (changed || effect.Before.Mode() != 0)
		})
}
