package loss

import (
	"path"
	"slices"

	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

// madeCommit reports whether the agent made a commit. A stash takes in everyone's uncommitted
// changes, so it counts only if all that it took out of the files was the agent's own.
func (c *Case) madeCommit(gitDir, ref, id string) bool {
	object := path.Join(gitDir, "objects", id[:2], id[2:])
	if made := c.made(object); !made || ref != "refs/stash" {
		return made
	}
	sets := slices.Collect(c.Earlier)
	for i, set := range sets {
		effects := slices.Collect(set.Effects())
		if !slices.ContainsFunc(effects, func(e snapshot.Effect) bool { return e.Path == object && e.Kind == snapshot.Added }) {
			continue
		}
		then := *c
		then.Earlier, then.lineage = slices.Values(sets[i+1:]), nil
		return !slices.ContainsFunc(effects, func(e snapshot.Effect) bool {
			return filedata.IsFile(e.Before) && !c.isGits(e.Path) && !then.isOwn(e.Path, e.Before)
		})
	}
	return false
}
