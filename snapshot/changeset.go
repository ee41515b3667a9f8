package snapshot

import (
	"io"
	"path"
	"slices"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// ChangeSet takes a workspace, and any other roots, from one state to another.
type ChangeSet struct {
	workspace string
	parts     []part // none is empty
	blobs     *blob.Store
}

// part is the changes in one root.
type part struct {
	root string
	// transient marks files that are expected to vanish, and then conflict with nothing.
	transient bool
	changes   []tree.Change
}

// shown returns a path in a root as people see it: relative in the workspace, and otherwise absolute.
func shown(workspace, root, name string) string {
	if root == workspace || name == "" {
		return name
	}
	absolute := path.Join(root, name)
	if workspace != "" && safefs.Within(absolute, workspace) {
		return path.Clean("./" + absolute[len(workspace):])
	}
	return absolute
}

// split parts changes into the rest, and those at and below the paths, which are as in an Effect.
func split(parts []part, workspace string, paths []string) (rest, aside []part) {
	for _, p := range parts {
		kept, taken := tree.Split(p.changes, func(name string) bool { return slices.Contains(paths, shown(workspace, p.root, name)) })
		if len(kept) > 0 {
			rest = append(rest, part{p.root, p.transient, kept})
		}
		if len(taken) > 0 {
			aside = append(aside, part{p.root, p.transient, taken})
		}
	}
	return rest, aside
}

// Empty reports whether applying the set would do nothing at all.
func (c ChangeSet) Empty() bool { return len(c.parts) == 0 }

// Inverse returns the set that takes c back.
func (c ChangeSet) Inverse() ChangeSet {
	c.parts = slices.Clone(c.parts)
	for i := range c.parts {
		inverse := slices.Clone(c.parts[i].changes)
		for j, change := range inverse {
			inverse[j].Before, inverse[j].After = change.After, change.Before
		}
		c.parts[i].changes = inverse
	}
	return c
}

// EffectKind says what happened to a path.
type EffectKind string

// The kinds of effect.
const (
	Added    EffectKind = "added"
	Modified EffectKind = "modified" // its content or its type
	Deleted  EffectKind = "deleted"
	Renamed  EffectKind = "renamed"
	Metadata EffectKind = "metadata" // its mode, owner, attributes, times or links
)

// Effect is one change as a person would name it. Paths in the workspace are
// relative to it, and those in other roots are absolute.
type Effect struct {
	Kind          EffectKind
	Path          string
	From          string // for Renamed
	Before, After Version
}

// Version is what a path held on one side of an effect.
type Version struct {
	entry *tree.Entry
	blobs *blob.Store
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

// Target returns where a symlink points.
func (v Version) Target() string { return v.entry.Target }

// Copy writes a regular file's content to w. The store has it unless the effect
// is Metadata or Renamed, or belongs to a dry run.
func (v Version) Copy(w io.Writer) error {
	reader := v.entry.Content.Reader(v.blobs)
	defer reader.Close()
	_, err := io.Copy(w, reader)
	return err
}

// Effects lists the changes in path order. A directory that comes or goes is
// listed only if it is empty, since its content stands for it.
func (c ChangeSet) Effects() []Effect { return c.list(false) }

// Outline is Effects, with one effect for a directory that was renamed whole.
func (c ChangeSet) Outline() []Effect { return c.list(true) }

func (c ChangeSet) list(outline bool) []Effect {
	var all []Effect
	for _, p := range c.parts {
		for _, effect := range p.effects(c.blobs, outline) {
			effect.Path, effect.From = shown(c.workspace, p.root, effect.Path), shown(c.workspace, p.root, effect.From)
			all = append(all, effect)
		}
	}
	return all
}

func (p part) effects(blobs *blob.Store, outline bool) []Effect {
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
	var effects []Effect
	for i, change := range p.changes {
		effect := Effect{Path: change.Path, Before: Version{change.Before, blobs}, After: Version{change.After, blobs}}
		holdsMore := i+1 < len(p.changes) && tree.Below(p.changes[i+1].Path, change.Path)
		switch source, renamed := sources[i]; {
		case change.Incidental, moved[i], holdsMore && !renamed && (change.Before == nil || change.After == nil):
			continue
		case renamed:
			effect.Kind, effect.From, effect.Before.entry = Renamed, p.changes[source].Path, p.changes[source].Before
		case change.Before == nil:
			effect.Kind = Added
		case change.After == nil:
			effect.Kind = Deleted
		case change.Before.SameData(change.After):
			effect.Kind = Metadata
		default:
			effect.Kind = Modified
		}
		effects = append(effects, effect)
	}
	return effects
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
	added, twins := map[fingerprint][]int{}, map[string]int{}
	for i, change := range p.changes {
		if change.Twin != "" {
			twins[change.Path] = i
		} else if change.Before == nil && !change.After.IsDir() {
			key := fingerprintOf(change.After)
			added[key] = append(added[key], i)
		}
	}
	sources, moved = map[int]int{}, map[int]bool{}
	for i, change := range p.changes {
		if change.After != nil || change.Before.IsDir() {
			continue
		}
		if twin, paired := twins[change.Twin]; paired {
			sources[twin], moved[i] = i, true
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
	for _, effect := range c.Outline() {
		counts[effect.Kind]++
	}
	return Summary{counts[Added], counts[Modified], counts[Deleted], counts[Renamed], counts[Metadata]}
}
