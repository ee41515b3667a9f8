package overlay

import (
	"io"
	"maps"
	"math"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/tree"
)

func (l *Layer) changedByOthers(c candidate, during func(tree.Time) bool) bool {
	return (c.landed || during(c.Before.Seen.Ctime)) && l.ours[c.Path] != c.Before.Seen && !c.retimed
}

// updatedTwice reports whether the command and someone else gave a file the same content,
// and both may have worked that out from the old content, as two that add one to a count do.
func (l *Layer) updatedTwice(c candidate, during func(tree.Time) bool, lower *safefs.Cursor) bool {
	if !c.Before.IsFile() || c.Before.Content.Size == 0 || c.origin != "" || !c.Before.SameData(c.After) || !l.changedByOthers(c, during) {
		return false
	}
	wasNew, landed := l.landed(c.Path)
	// touch sets both times, and a write moves one.
	weWrote := during(c.After.Mtime) && (!c.marks.copiedUp || c.After.Atime != c.After.Mtime)
	switch theyWrote := landed || during(c.Before.Mtime); {
	case !theyWrote:
		return false
	case l.Appended[c.Path]:
		return true
	case !weWrote || safefs.MatchesAnywhere(l.Rebuildable.Patterns, c.Path) && !l.isGuarded(c.Change):
		return false
	case slices.Contains(slices.Collect(maps.Values(l.Locks)), true):
		return true
	case landed:
		return !wasNew
	}
	file, err := lower.Open(c.Path, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	return c.marks.copiedUp || !tree.BornAfter(file, l.Start)
}

// clash says how someone else interfered with a changed path, or "".
func (l *Layer) clash(c candidate, during func(tree.Time) bool, lower *safefs.Cursor) string {
	switch {
	case c.Before == nil:
		if c.merged && c.marks.copiedUp && c.After.IsDir() && !c.marks.renamed {
			return tree.ReasonDeleted
		}
	case c.After == nil && slices.Contains(l.Outputs, c.Before.Seen.Inode):
		c.Before.Busy = true
	case c.Before.Torn:
		return "is being written"
	case l.changedByOthers(c, during):
		if c.Before.Busy = true; !c.Before.Equivalent(c.After) {
			return "was changed"
		}
	case c.Before.IsFile() && !c.InPlace():
		return inUse(c, lower)
	}
	return ""
}

func inUse(c candidate, lower *safefs.Cursor) string {
	file, err := lower.Open(c.Path, unix.S_IFREG)
	if err != nil {
		return ""
	}
	defer file.Close()
	switch c.Before.Busy = file.OpenElsewhere(); {
	case !c.Before.Busy:
	case c.After != nil && file.HasWriter():
		return tree.ReasonOpen
	case file.Locked():
		return tree.ReasonLocked
	}
	return ""
}

// edited reports whether the command wrote to the real file, rather than replacing it.
func (c candidate) edited() bool {
	return c.Before.IsFile() && c.After.IsFile() && (c.marks.copiedUp || c.Before.Shared != nil && c.After.Shared != nil)
}

// canOverwrite reports whether an edit can go into the real inode. A program that is being run cannot be written.
func (c candidate) canOverwrite() bool {
	return c.edited() && !c.InPlace() && c.Before.Shared == nil && c.After.Shared == nil &&
		c.After.Content.Size >= c.Before.Content.Size && (c.Before.Mode|c.After.Mode)&0o111 == 0
}

// hasReader reports whether an edit should go into the real inode, for the sake of a program such as tail.
func hasReader(c candidate, lower *safefs.Cursor) bool {
	file, err := lower.Open(c.Path, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.OpenElsewhere()
}

func (l *Layer) isDisposable(name string) bool { return safefs.MatchesAnywhere(l.Disposable, name) }

// holdIndexes keeps the git indexes open as the command finds them. Git replaces
// that file, so a descriptor goes on showing the old one.
func (l *Layer) holdIndexes() {
	lower := l.Lower.Cursor()
	defer lower.Close()
	l.indexes = map[string]*safefs.Node{}
	for _, name := range l.Indexes {
		if index, err := lower.Open(name, unix.S_IFREG); err == nil {
			l.indexes[name] = index
		}
	}
}

// Close releases the layer's descriptors.
func (l *Layer) Close() {
	l.originals.close()
	l.ReleaseLocks()
	for _, index := range l.indexes {
		index.Close()
	}
	l.Upper.Close()
	l.Lower.Close()
}

// compareIndexes reports which side, if any, did no more than refresh a git index.
func (l *Layer) compareIndexes(c candidate, raced bool) (oursIsRefresh, theirsIsRefresh bool) {
	if !c.Before.IsFile() || !c.After.IsFile() || c.origin != "" || !gitindex.Is(l.Path, c.Path) {
		return false, false
	}
	open := func(root *safefs.Dir) *safefs.Node {
		dir, err := root.OpenDir(path.Dir(c.Path))
		if err != nil {
			return nil
		}
		defer dir.Close()
		index, _ := dir.OpenNode(path.Base(c.Path), unix.S_IFREG)
		return index
	}
	same := func(a, b *safefs.Node) bool {
		return a != nil && b != nil && gitindex.Same(io.NewSectionReader(a, 0, math.MaxInt64), io.NewSectionReader(b, 0, math.MaxInt64))
	}
	ours, theirs, base := open(l.Upper), open(l.Lower), l.indexes[c.Path]
	for _, index := range []*safefs.Node{ours, theirs} {
		if index != nil {
			defer index.Close()
		}
	}
	return same(ours, theirs) || raced && same(ours, base), raced && same(theirs, base)
}
