package overlay

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/base/spool"
	"clawrun/snapshot/internal/tree"
)

// candidate is a path that the upper mentions, and that may have changed.
type candidate struct {
	tree.Change
	facts
	// origin is where After lies in the lower, if it came along with a renamed
	// directory; "" if it lies in the upper.
	origin string
	// redirect is where an upper directory was renamed from.
	redirect string
}

// facts is what is kept of every candidate besides its change.
type facts struct {
	marks marks
	// merged and landed are those of its directory's view; landed also holds if
	// another operation replaced this very path.
	merged, landed bool
	// movedIn means that someone else replaced a directory above the path.
	movedIn bool
	// retimed means that someone else changed the real file's times, and no more.
	retimed bool
	// dirChanged means that someone else added to or removed from its directory.
	dirChanged bool
}

// view is one directory as the command last saw it and as it really is. Any of
// the three may be nil.
type view struct {
	path      string
	upper     *safefs.Dir
	under     *safefs.Dir // This lower directory shows through the upper.
	underPath string
	real      *safefs.Dir
	landed    bool // Someone else replaced this directory, or one above it.
	changed   bool // Someone else changed this directory meanwhile.
}

// merged reports whether all that the upper does not mention is unchanged.
// Only then can the walk leave the real directory unlisted.
func (v view) merged() bool { return v.under != nil && v.underPath == v.path }

func (v view) close() {
	for _, dir := range []*safefs.Dir{v.upper, v.under, v.real} {
		if dir != nil {
			dir.Close()
		}
	}
}

type walk struct {
	*Layer
	changes []tree.Change
	facts   []facts
	origins map[string]string
	pager   *tree.Pager
	// irregular means that the upper's new directories are not exactly what the
	// command saw, so they cannot be moved into the workspace as they are.
	irregular bool
	// trespasses are the hidden paths that the command made, removed, moved or replaced.
	trespasses []string
	// vanishedRefs are the files of git's refs that both the command and someone else removed.
	// Either may only have packed the ref, which the other meant to delete.
	vanishedRefs []tree.Conflict
	// notKept are the env files whose edits would lose their real values.
	notKept []tree.Conflict
	// top and found are the upper as this walk sees it.
	top   *tree.Entry
	found map[string]map[string]*tree.Entry
}

func (w *walk) add(c candidate) {
	w.disregardImitation(&c)
	if w.changes, w.facts = append(w.changes, c.Change), append(w.facts, c.facts); c.origin != "" {
		w.origins[c.Path] = c.origin
	}
	w.pageOut(false)
}

// candidates yields them in order. The changes up to the one at hand may be overwritten meanwhile.
func (w *walk) candidates(yield func(candidate) bool) {
	for i, change := range w.changes {
		if !yield(candidate{Change: change, facts: w.facts[i], origin: w.origins[change.Path]}) {
			return
		}
	}
}

func (w *walk) isHidden(name string) bool {
	return slices.ContainsFunc(w.Hidden, func(pattern string) bool { return safefs.Matches(pattern, name) })
}

// guard notes what an entry does to a hidden path, and returns the view in which
// to read it: at a hidden path, one without the real entry.
func (w *walk) guard(v view, name string, found candidate) view {
	if found.After.Type() == unix.S_IFLNK && slices.ContainsFunc(w.Hidden, func(hidden string) bool { return tree.Below(hidden, found.Path) }) {
		w.trespasses = append(w.trespasses, found.Path)
	}
	if !w.isHidden(found.Path) {
		return v
	}
	if there, _ := w.Owners.Describe(v.real, name); there != nil || !isWhiteout(found.After) {
		w.trespasses = append(w.trespasses, found.Path)
	}
	v.real = nil
	return v
}

func (w *walk) root() error {
	before, err := w.Owners.Describe(w.Lower, tree.Root)
	if err != nil {
		return err
	}
	upper, err := w.Owners.Describe(w.Upper, tree.Root)
	if err != nil || upper == nil || before == nil {
		return errors.Join(err, unix.ENOENT)
	}
	seed := w.seed
	if seed == nil {
		if seed, err = w.seedRoot(); err != nil {
			return err
		}
	}
	w.takeMarks(upper)
	w.top = upper
	after := *before
	if !upper.SameAttributes(seed) {
		after = *before.WithAttributesOf(upper)
	}
	if upper.Mtime != seed.Mtime {
		after.Atime, after.Mtime = upper.Atime, upper.Mtime
	}
	w.add(candidate{Change: tree.Change{Path: tree.Root, Before: before, After: &after}})
	return w.dir(view{path: tree.Root, upper: w.Upper, under: w.Lower, underPath: tree.Root, real: w.Lower, changed: before.Seen.Ctime.After(w.Start)})
}

func (w *walk) dir(v view) error {
	listed := []*safefs.Dir{v.upper, v.under, v.real}
	if v.merged() {
		listed = listed[:1]
	}
	names := spool.NewSorter(w.Paging.Dir, w.Paging.MostNames)
	for _, dir := range listed {
		if dir != nil {
			if err := dir.List(func(some []string) bool { names.Add(some...); return true }); err != nil && !safefs.IsMissing(err) {
				return err
			}
		}
	}
	if v.merged() {
		for name := range w.seen[v.path] {
			names.Add(name)
		}
	}
	for name, err := range names.Sorted() {
		if err == nil {
			err = w.entry(v, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) entry(v view, name string) (err error) {
	found := candidate{Change: tree.Change{Path: path.Join(v.path, name)}, facts: facts{merged: v.merged(), movedIn: v.landed, dirChanged: v.changed}}
	if w.Wanted != nil && !w.Wanted(found.Path) {
		return nil
	}
	_, replaced := w.landed(found.Path)
	found.landed = v.landed || replaced
	if found.After, err = w.Owners.Describe(v.upper, name); err != nil {
		return err
	}
	if found.After != nil && w.InUse {
		if w.found[v.path] == nil {
			w.found[v.path] = map[string]*tree.Entry{}
		}
		w.found[v.path][name] = found.After
	}
	if w.isUntouchedEnvFile(v, found.Path, found.After) || v.merged() && (isWhiteout(found.After) && slices.Contains(w.Covered, found.Path) || w.unchanged(found.Path, found.After)) {
		return nil
	}
	v = w.guard(v, name, found)
	removed := isWhiteout(found.After)
	switch {
	case removed:
		found.After = nil
		w.irregular = w.irregular || v.real == nil
	case found.After != nil:
		found.marks, found.redirect = w.takeMarks(found.After)
	case v.merged(): // The entry was removed from the upper, and left no whiteout.
	case v.under != nil:
		if found.origin = path.Join(v.underPath, name); w.isHidden(found.origin) {
			return nil
		}
		if found.After, err = w.Owners.Describe(v.under, name); err != nil {
			return err
		}
		w.irregular = true
	}
	if found.Before, err = w.Owners.Describe(v.real, name); err != nil {
		return err
	}
	if err := w.startFromStandIn(&found); err != nil {
		return err
	}
	if err := w.keepEnvValues(&found); err != nil {
		return err
	}
	if found.Before == nil && found.After == nil {
		if absolute := path.Join(w.Path, found.Path); removed && v.merged() && strings.Contains(absolute, ".git/refs/") && !w.isHidden(found.Path) {
			w.vanishedRefs = append(w.vanishedRefs, tree.Conflict{Path: found.Path, Reason: tree.ReasonEntangled})
		}
		return nil
	}
	if v.merged() && w.sameDir(found.Path, found.After) && found.Before.IsDir() {
		// Only changes since the last read count, so that what others have set meanwhile stays.
		found.marks, found.redirect = marks{any: found.marks.any, copiedUp: true}, ""
		if known := w.known(found.Path); known.SameAttributes(found.After) && known.Mtime == found.After.Mtime {
			found.After = new(*found.Before)
		}
	}
	onlyHoldsCopies := w.takeAsCopiedUp(&found)
	w.add(found)
	if !found.Before.IsDir() && !found.After.IsDir() {
		return nil
	}
	child, err := w.descend(v, name, found)
	defer child.close()
	if err != nil {
		return err
	}
	// What others have done to a directory that the command never touched is no change of the command's.
	err = w.dir(child)
	if last := len(w.changes) - 1; onlyHoldsCopies && w.changes[last].Path == found.Path {
		w.changes, w.facts = w.changes[:last], w.facts[:last]
	}
	return err
}

func (w *walk) descend(v view, name string, found candidate) (child view, err error) {
	child.path, child.landed = found.Path, found.landed
	if found.Before.IsDir() {
		child.changed = found.Before.Seen.Ctime.After(w.Start)
		// Work inside a directory moves both times. A rename moves this one alone,
		// and what came along with the directory shows no sign of it.
		child.landed = child.landed || child.changed && !found.Before.Mtime.After(w.Start) && !w.Adjusted[found.Path] && w.ours[found.Path].Inode != found.Before.Seen.Inode
		if child.real, err = openIfDir(v.real, name); err != nil {
			return child, err
		}
	}
	if !found.After.IsDir() {
		return child, nil
	}
	if found.origin == "" {
		if child.upper, err = openIfDir(v.upper, name); err != nil {
			return child, err
		}
	}
	from, fromPath := v.under, v.underPath
	// With directory renames or xino on, the overlay marks every new directory opaque.
	// One that someone else made too hid nothing, and the two merge.
	wasNew, _ := w.landed(found.Path)
	madeByBoth := (w.Outside || !w.UserXattr()) && (wasNew || child.changed && child.real != nil && tree.BornAfter(&child.real.Node, w.Start))
	switch redirect := found.redirect; {
	case found.marks.opaque && !madeByBoth:
		return child, nil
	case strings.HasPrefix(redirect, "/"):
		from, fromPath, name = w.Lower, tree.Root, redirect[1:]
	case redirect != "":
		name = redirect
	}
	child.underPath = path.Join(fromPath, name)
	child.under, err = openIfDir(from, name)
	return child, err
}

func openIfDir(parent *safefs.Dir, unsafePath string) (*safefs.Dir, error) {
	if parent == nil {
		return nil, nil
	}
	dir, err := parent.OpenDir(unsafePath)
	if safefs.IsMissing(err) {
		return nil, nil
	}
	return dir, err
}
