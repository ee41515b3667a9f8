package outside

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/overlayfs"
)

// Sorted has the absolute paths that a command wrote, each standing for all below it.
type Sorted struct {
	// Visible paths hold the whole command.
	Visible []string
	// Settings become a held operation of their own.
	Settings []string
	// Private paths go to the workspace's private layer. So do Removals of dot-paths, unless the whole command is held.
	Private, Removals []string
	// Unreached has those of the private paths that are hidden, and that the command named or that are settings.
	Unreached []string
}

// Sort adds the entries of the upper directory of an overlay on root.
func (r Rules) Sort(sorted *Sorted, root, upper string) error {
	dir, err := safefs.Open(upper)
	if err != nil {
		return err
	}
	defer dir.Close()
	if differsInMode(root, &dir.Node) {
		sorted.Visible = append(sorted.Visible, root)
	}
	return r.sortEntries(sorted, dir, ".", root)
}

func differsInMode(absolute string, upper *safefs.Node) bool {
	hosts, _ := safefs.Lstat(absolute)
	stat, _ := upper.Info()
	return hosts.Mode != stat.Mode
}

func (r Rules) sortEntries(sorted *Sorted, parent *safefs.Dir, name, absolute string) error {
	return overlayfs.Each(parent, name, func(dir *safefs.Dir, name string) error {
		return r.sortEntry(sorted, dir, name, path.Join(absolute, name))
	})
}

func (r Rules) sortEntry(sorted *Sorted, dir *safefs.Dir, name, absolute string) error {
	kind, stat, err := overlayfs.Entry(dir, name)
	if err != nil {
		return err
	}
	hosts, _ := safefs.Lstat(absolute)
	hostHasDir := hosts.Mode&unix.S_IFMT == unix.S_IFDIR
	merges := kind == overlayfs.Merged && hostHasDir
	removes := hosts.Mode != 0 && !merges && (kind != overlayfs.File || hostHasDir) && !safefs.MatchesAbove(r.Hidden, absolute)
	switch r.classOf(absolute, removes) {
	case visible:
		if merges && hosts.Mode == stat.Mode && (r.isShared(absolute) || r.leadsToLinked(absolute)) {
			return r.sortEntries(sorted, dir, name, absolute)
		} else if !r.onlyDisposable(dir, name, absolute) {
			sorted.Visible = append(sorted.Visible, absolute)
		}
	case setting:
		sorted.Settings = append(sorted.Settings, absolute)
	case private:
		switch {
		case removes, kind == overlayfs.Whiteout:
			sorted.Removals = append(sorted.Removals, absolute)
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR && !isEmpty(dir, name) && (merges || r.leadsToOther(absolute)):
			return r.sortEntries(sorted, dir, name, absolute)
		default:
			if sorted.Private = append(sorted.Private, absolute); r.isMeant(absolute) {
				sorted.Unreached = append(sorted.Unreached, absolute)
			}
		}
	}
	return nil
}

func isEmpty(parent *safefs.Dir, name string) bool {
	empty := true
	_ = overlayfs.Each(parent, name, func(*safefs.Dir, string) error { empty = false; return unix.EEXIST }) // The error only ends the listing.
	return empty
}

// onlyDisposable reports whether all that was written below a path is by-products of reading, such as Python's bytecode.
func (r Rules) onlyDisposable(parent *safefs.Dir, name, absolute string) bool {
	kind, stat, err := overlayfs.Entry(parent, name)
	hosts, _ := safefs.Lstat(absolute)
	if err != nil || kind == overlayfs.Whiteout || kind == overlayfs.Opaque && hosts.Mode != 0 {
		return false
	} else if safefs.MatchesAnywhere(r.Disposable, absolute) {
		return !slices.ContainsFunc(r.Named, func(named string) bool { return named == absolute })
	}
	return kind == overlayfs.Merged && hosts.Mode == stat.Mode && !isEmpty(parent, name) && overlayfs.Each(parent, name, func(dir *safefs.Dir, name string) error {
		if !r.onlyDisposable(dir, name, path.Join(absolute, name)) {
			return unix.EEXIST
		}
		return nil
	}) == nil
}
