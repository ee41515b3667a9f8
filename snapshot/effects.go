package snapshot

import (
	"cmp"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// EffectKind says what happened to a path.
type EffectKind string

// The kinds of effect.
const (
	Added    EffectKind = "added"
	Modified EffectKind = "modified" // The content or the type changed.
	Deleted  EffectKind = "deleted"
	Renamed  EffectKind = "renamed"
	Metadata EffectKind = "metadata" // The mode, owner, attributes, times or links changed.
)

// Effect is one change as a person would name it. Paths in the workspace are
// relative to it, and those in other roots are absolute.
type Effect struct {
	Kind          EffectKind
	Path          string
	From          string // This is the old path of a Renamed effect.
	Before, After Version
}

// Version is what a path held on one side of an effect.
type Version struct {
	entry *tree.Entry
	blobs *blob.Store
	// rewritten, if set, is shown in place of the saved content.
	rewritten *string
}

// Mode returns the type and permissions as in st_mode, and 0 if nothing was there.
func (v Version) Mode() uint32 {
	if v.entry == nil {
		return 0
	}
	return v.entry.Mode
}

// Size returns a regular file's length.
func (v Version) Size() int64 { return v.entry.Content.Size }

// Same reports whether both have the same type and data.
// If one has an unread start, their sizes and modification times decide.
func (v Version) Same(other Version) bool {
	if v.entry.IsFile() && other.entry.IsFile() && (v.entry.IsUnread() || other.entry.IsUnread()) {
		return v.Size() == other.Size() && v.entry.Mtime == other.entry.Mtime
	}
	return v.entry != nil && v.entry.SameData(other.entry)
}

// Unread returns how many bytes at the start of a file history does not have, since the change left them alone.
func (v Version) Unread() int64 {
	if v.entry == nil {
		return 0
	}
	return v.entry.Content.SavedFrom()
}

// ModTime returns the modification time.
func (v Version) ModTime() time.Time { return time.Unix(v.entry.Mtime.Sec, v.entry.Mtime.Nsec) }

// CopyEnd writes what follows the Unread bytes to w.
func (v Version) CopyEnd(w io.Writer) error { return v.entry.Content.CopyFrom(v.Unread(), w, v.blobs) }

// Target returns where a symlink points.
func (v Version) Target() string { return v.entry.More().Target }

// Copy writes a regular file's content to w. The store has it unless the effect
// is Metadata or Renamed, or belongs to a dry run, or some of it is Unread.
func (v Version) Copy(w io.Writer) error {
	if v.rewritten != nil {
		_, err := io.WriteString(w, *v.rewritten)
		return err
	}
	reader := v.entry.Content.Reader(v.blobs)
	defer reader.Close()
	_, err := io.Copy(w, reader)
	return err
}

// Effects lists the changes in path order. A directory that comes or goes is
// listed only if it is empty, since its content stands for it.
func (c ChangeSet) Effects() iter.Seq[Effect] { return c.list(false) }

// Outline is Effects, with one effect for a directory that was renamed whole.
func (c ChangeSet) Outline() iter.Seq[Effect] { return c.list(true) }

func (c ChangeSet) list(outline bool) iter.Seq[Effect] {
	return func(yield func(Effect) bool) {
		for _, p := range c.parts {
			if !p.effects(c.blobs, outline, func(effect Effect) bool {
				effect.Path, effect.From = shown(c.workspace, p.root, effect.Path), shown(c.workspace, p.root, effect.From)
				return yield(effect)
			}) {
				return
			}
		}
	}
}

// Finder returns a function that gives what Effects has for one path. It suits a set that is too large to be put in a map.
func (c ChangeSet) Finder() func(path string) (Effect, bool) {
	sources, moved := make([]map[int]int, len(c.parts)), make([]map[int]bool, len(c.parts))
	for i, p := range c.parts {
		sources[i], moved[i] = p.renames()
	}
	return func(wanted string) (Effect, bool) {
		absolute := Operation{Workspace: c.workspace}.Absolute(wanted)
		for i, p := range c.parts {
			if !safefs.Within(absolute, p.root) {
				continue
			}
			within, at, found := tree.Locate(p.changes, path.Clean("./"+absolute[len(p.root):]))
			if !found {
				continue
			}
			sources, moved := sources[i], moved[i]
			if &within[0] != &p.changes[0] {
				sources, moved = nil, nil
			}
			effect, listed := effectAt(within, at, c.blobs, sources, moved)
			if effect.Path, effect.From = shown(c.workspace, p.root, effect.Path), shown(c.workspace, p.root, effect.From); listed && effect.Path == wanted {
				return effect, true
			}
		}
		return Effect{}, false
	}
}

func (p part) effects(blobs *blob.Store, outline bool, yield func(Effect) bool) bool {
	sources, moved := p.renames()
	whole := map[int]int{}
	if outline {
		whole = tree.WholeMoves(p.changes)
	}
	for to, from := range whole {
		for i := range tree.Subtree(p.changes, to) - to {
			moved[from+i], moved[to+i] = true, i > 0
		}
		sources[to] = from
	}
	return yieldEffects(p.changes, blobs, sources, moved, yield)
}

// yieldEffects takes the moves as renames returns them. No part of a move is in a page.
func yieldEffects(changes []tree.Change, blobs *blob.Store, sources map[int]int, moved map[int]bool, yield func(Effect) bool) bool {
	for i := range changes {
		if changes[i].Rest != nil {
			if !yieldEffects(changes[i].WithRest(), blobs, nil, nil, yield) {
				return false
			}
		} else if effect, listed := effectAt(changes, i, blobs, sources, moved); listed && !yield(effect) {
			return false
		}
	}
	return true
}

func effectAt(changes []tree.Change, i int, blobs *blob.Store, sources map[int]int, moved map[int]bool) (effect Effect, listed bool) {
	change := changes[i]
	effect = Effect{Path: change.Path, Before: Version{entry: change.Before, blobs: blobs}, After: Version{entry: change.After, blobs: blobs}}
	holdsMore := i+1 < len(changes) && tree.Below(changes[i+1].Path, change.Path)
	switch source, renamed := sources[i]; {
	case change.Incidental, moved[i], holdsMore && !renamed && (change.Before == nil || change.After == nil):
		return effect, false
	case renamed:
		effect.Kind, effect.From, effect.Before.entry = Renamed, changes[source].Path, changes[source].Before
	case change.Before == nil:
		effect.Kind = Added
	case change.After == nil:
		effect.Kind = Deleted
	case change.Before.SameData(change.After):
		effect.Kind = Metadata
	default:
		effect.Kind = Modified
	}
	return effect, true
}

// renames pairs a deleted entry with an added one that has its data and its
// modification time, which a rename keeps and a new file lacks.
func (p part) renames() (sources map[int]int, moved map[int]bool) {
	type fingerprint struct {
		mtime tree.Time
		first blob.ID
	}
	fingerprintOf := func(entry *tree.Entry) fingerprint {
		if len(entry.Content.Chunks) == 0 {
			return fingerprint{mtime: entry.Mtime}
		}
		return fingerprint{entry.Mtime, entry.Content.Chunks[0].ID}
	}
	sources, moved = map[int]int{}, map[int]bool{}
	if !slices.ContainsFunc(p.changes, func(change tree.Change) bool { return change.After == nil }) {
		return sources, moved
	}
	mayHaveMoved := tree.MayHaveMoved(p.changes)
	added, renamed := map[fingerprint][]int{}, map[string]int{}
	for i, change := range p.changes {
		if change.RenamePair != "" {
			renamed[change.Path] = i
		} else if change.Before == nil && mayHaveMoved(change.After) {
			key := fingerprintOf(change.After)
			added[key] = append(added[key], i)
		}
	}
	for i, change := range p.changes {
		if change.After != nil || change.Before.IsDir() {
			continue
		}
		if partner, paired := renamed[change.RenamePair]; paired {
			sources[partner], moved[i] = i, true
			continue
		}
		key := fingerprintOf(change.Before)
		if matches := added[key]; len(matches) > 0 && change.Before.SameData(p.changes[matches[0]].After) {
			sources[matches[0]], moved[i], added[key] = i, true, matches[1:]
		}
	}
	return sources, moved
}

// Summary counts the effects.
func (c ChangeSet) Summary() Summary {
	counts := map[EffectKind]int{}
	for effect := range c.Outline() {
		counts[effect.Kind]++
	}
	return Summary{counts[Added], counts[Modified], counts[Deleted], counts[Renamed], counts[Metadata]}.withDatabases(c.databaseSummaries())
}

// places returns the paths that hold most of the effects, and "..." after them if there are more.
func (c ChangeSet) places() []string {
	type place struct {
		count  int
		common string // The place's effects have this path in common.
	}
	const most, mostTracked = 3, 1024
	tops := map[string]place{}
	for effect := range c.Outline() {
		name := effect.Path
		if cmp.Or(effect.After.entry, effect.Before.entry).IsDir() {
			name += "/"
		}
		top, _, _ := strings.Cut(name, "/")
		for _, p := range c.parts {
			if rest, inside := strings.CutPrefix(name, p.root+"/"); inside {
				top, _, _ = strings.Cut(rest, "/")
				top = p.root + "/" + top
			}
		}
		found, known := tops[top]
		if !known {
			found.common = name
		}
		for found.common != name && found.common != "/" && (!strings.HasSuffix(found.common, "/") || !strings.HasPrefix(name, found.common)) {
			if found.common = strings.TrimSuffix(path.Dir(strings.TrimSuffix(found.common, "/")), "/") + "/"; found.common == "./" {
				found.common = top + "/"
				break
			}
		}
		if found.count++; top == ".git" {
			found = place{0, ".git/"} // Git's own files rank last, since the other paths tell a reader more.
		}
		if known || len(tops) < mostTracked {
			tops[top] = found
		}
	}
	var names []string
	for _, found := range slices.SortedFunc(maps.Values(tops), func(a, b place) int { return cmp.Or(b.count-a.count, strings.Compare(a.common, b.common)) }) {
		if len(names) == most {
			return append(names, "...")
		}
		names = append(names, found.common)
	}
	return names
}
