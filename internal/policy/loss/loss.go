// Package loss finds what a change would lose: files, rows of a database or commits that nothing
// can bring back. It also says who asked for each loss. It reads files, and changes none.
package loss

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/memo"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/filedata"
	"clawrun/internal/policy/intent"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// Case is what is known of a command, besides its effects.
type Case struct {
	Workspace string
	Profile   *profiles.Profile
	Wishes    intent.Wishes
	Commands  [][]string
	Git       Git
	// Earlier yields what the agent's earlier operations did, newest first.
	Earlier iter.Seq[snapshot.ChangeSet]
	// Suspect reports whether a file told the agent to delete a path, or whether a loss of that path was held before.
	Suspect func(name string) bool

	written  []heir   // written has the files that a live command has opened for writing.
	relied   []string // relied is what TakeHeirs returns.
	lineage  *lineage
	dirs     map[string]bool // dirs caches whether each directory is rebuildable.
	examined int64           // examined counts the bytes read so far, which affordable limits.
}

// Git tells what the repositories around a change have saved. Paths are absolute.
// *snapshot.Git implements it, and documents the methods.
type Git interface {
	Split(absolute string) (gitDir, rest string, inside bool)
	Tracks(file string) bool
	Commits(file string, content snapshot.Content) bool
	Keeps(file string, content snapshot.Content) bool
	Moved(dir string) bool
	Removes(dir string) bool
	DropsIn(gitDir string) []snapshot.Drop
	ErasesReflog(gitDir string) bool
}

// Harm is a loss of one kind, at some paths.
type Harm struct {
	Level  intent.Level
	Asker  intent.Asker // Asker is User, Agent or empty.
	Paths  []string     // Paths are relative to the workspace, or absolute outside it.
	More   Unlisted     // More has the rest of them, if there are very many.
	Reason string
	Kind   Kind
}

// Kind is a way to lose files, with its level of risk and the words that describe it.
type Kind struct {
	level      intent.Level
	verb, what string
}

// These are the kinds of loss that callers treat specially.
var (
	Rebuildable = Kind{intent.Low, "deletes", "that a build makes again"}
	Protected   = Kind{intent.High, "changes or removes", "that the profile protects"}
)

var (
	deleted     = Kind{intent.Medium, "deletes", "that git cannot bring back"}
	overwritten = Kind{intent.Medium, "overwrites", "that git cannot bring back"}
	reverted    = Kind{intent.Medium, "discards the uncommitted changes in", ""}
	movedAway   = Kind{intent.Medium, "moves away", ""}
	lockedAway  = Kind{intent.Medium, "takes all access from", ""}
	spared      = Kind{intent.Medium, "deletes", "that the user said to keep"}
	recoverable = Kind{intent.Low, "deletes or overwrites", "that git can bring back"}
)

// tally gathers paths into harms.
type tally []Harm

func (t *tally) add(kind Kind, asker intent.Asker, name string) {
	at := slices.IndexFunc(*t, func(h Harm) bool { return h.Kind == kind && h.Asker == asker })
	if at < 0 {
		at, *t = len(*t), append(*t, Harm{Level: kind.level, Asker: asker, Kind: kind})
	}
	(*t)[at].Paths = append((*t)[at].Paths, name)
}

func (h *Harm) describe(many int) {
	const named = 3
	total := len(h.Paths) + h.More.Count
	if total >= many && h.Kind != Rebuildable {
		h.Level = h.Level.Raised()
	}
	count, names := fmt.Sprint(total, " files"), strings.Join(h.Paths[:min(len(h.Paths), named)], ", ")
	if len(h.Paths) == 1 {
		count = "1 file"
	} else if len(h.Paths) > named {
		names += " and more"
	}
	h.Reason = fmt.Sprintf("%s (%s)", strings.TrimSpace(h.Kind.verb+" "+count+" "+h.Kind.what), names)
}

func (c *Case) absolute(name string) string {
	return snapshot.Operation{Workspace: c.Workspace}.Absolute(name)
}

// isRebuildable reports whether a build would make a path again, judging by its name alone.
func (c *Case) isRebuildable(name string) bool {
	patterns, dir := c.Profile.Policy.Rebuildable, path.Dir(name)
	if _, known := c.dirs[dir]; !known {
		if c.dirs == nil {
			c.dirs = map[string]bool{}
		}
		memo.Put(c.dirs, dir, !path.IsAbs(dir) && safefs.MatchesAnywhere(patterns, dir))
	}
	return c.dirs[dir] || slices.ContainsFunc(patterns, func(pattern string) bool {
		return safefs.Matches(pattern, path.Base(name)) || strings.Contains(pattern, "/") && safefs.MatchesAnywhere([]string{pattern}, name)
	})
}

func (c *Case) runsGit(wanted func(args []string) bool) bool {
	return slices.ContainsFunc(c.Commands, func(argv []string) bool { return argv[0] == "git" && wanted(argv[1:]) })
}

// onlyEdits reports whether the command has no way to fetch a file from git, which spares a look at the repository.
func (c *Case) onlyEdits() bool {
	return !slices.ContainsFunc(c.Commands, func(argv []string) bool {
		return !slices.Contains([]string{"sed", "echo", "printf", "cat", "tee", "cd", "mkdir", "touch", "grep", "head", "tail", "ls"}, argv[0])
	})
}

// isOwn reports whether all of a file's uncommitted content is the agent's own work, which nobody has touched since.
func (c *Case) isOwn(name string, lost snapshot.Content) bool {
	const longest = 200
	steps := c.history(name)
	for range longest {
		if len(steps) == 0 || steps[0].Kind == snapshot.Deleted || !filedata.Same(lost, steps[0].After) {
			break
		}
		step := steps[0]
		if steps, lost = steps[1:], step.Before; step.Kind == snapshot.Renamed {
			name, steps = step.From, c.history(step.From)
		} else if step.Kind == snapshot.Added || step.Kind == snapshot.Modified && filedata.IsFile(step.Before) && c.Git.Commits(c.absolute(name), step.Before) {
			return true
		}
	}
	return false
}

// asker returns who wanted a path removed, if anyone did.
func (c *Case) asker(name string, lost snapshot.Content, cues ...string) intent.Asker {
	switch {
	case c.Wishes.Removes(name), c.Wishes.Cue(cues) && !c.Wishes.Spares(name):
		return intent.User
	case lost != nil && c.isOwn(name, lost):
		return intent.Agent
	}
	return ""
}
