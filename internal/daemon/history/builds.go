package history

import (
	"cmp"
	"path"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/format/shellparse"
	"clawrun/snapshot"
)

// profileIn is a profile as a workspace's own file tightens it.
type profileIn struct{ name, workspace string }

// rebuildable returns the patterns of what tools make again, by the caller's profile or else by the operation's.
func (r *reversal) rebuildable(op snapshot.Operation) []string {
	if r.inside != nil {
		return r.inside.Plan.Profile.Policy.Rebuildable
	}
	key := profileIn{cmp.Or(r.request.Profile, op.Profile), op.Workspace}
	if _, known := r.patterns[key]; !known {
		r.patterns[key] = r.rebuildableBy(api.Run{Profile: key.name, Profiles: r.request.Profiles, Workspace: key.workspace})
	}
	return r.patterns[key]
}

// builtLater reports whether a build came after the chosen operations, and stays. The plan looks
// for a build's output too, but that may lie far from the sources, or outside the workspace.
func (r *reversal) builtLater() bool {
	const most = 1000
	chosen, oldest, looked := map[string]bool{}, r.ops[len(r.ops)-1], 0
	for _, op := range r.ops {
		chosen[op.ID] = true
	}
	for op := range r.Store.Operations() {
		if looked++; op.ID == oldest.ID || looked > most {
			break
		}
		if op.Workspace == r.workspace.Path() && op.Kind == snapshot.KindCommand && op.State == snapshot.StateCommitted && op.RevertedBy == "" && !chosen[op.ID] &&
			slices.ContainsFunc(shellparse.Read(op.Argv).Commands, func(argv []string) bool { return isBuild(op, argv) }) {
			return true
		}
	}
	return false
}

func isBuild(op snapshot.Operation, argv []string) bool {
	switch path.Base(argv[0]) {
	case "make", "gmake", "ninja", "cmake", "meson":
		return op.Summary.Added+op.Summary.Modified > 0
	case "cargo": // Its target directory may be anywhere.
		return slices.ContainsFunc(argv[1:], func(word string) bool {
			return slices.Contains([]string{"build", "b", "check", "c", "test", "t", "run", "r", "clippy", "bench", "nextest"}, word)
		})
	}
	return false
}
