// Package overlay prepares the upper layer of an overlay mount, and afterwards
// reads it as a change set. The upper is what an untrusted command left behind.
package overlay

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/rebuildable"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// Layer is an upper directory over a workspace.
type Layer struct {
	Path         string // This is the absolute path of the lower directory.
	Upper, Lower *safefs.Dir
	Owners       tree.Owners
	// Covered paths start out as whiteouts. Hidden ones, in which a * stands for
	// any part of a name, are never read, and are not the command's to change.
	Covered, Hidden []string
	// Start is when the command got its view; later changes below are someone else's.
	Start tree.Time
	// Landed holds the paths that other operations have replaced since Start, and
	// whether each was new. Ctimes cannot tell: a tree moved into place keeps its own.
	// Those of a huge operation are kept in its pages, so add through NoteLanded and read through landed.
	Landed map[string]bool
	// Adjusted holds the directories whose times other operations have set since Start.
	Adjusted map[string]bool
	// Disposable paths, in which a * stands for any part of a name, may be overwritten in a clash.
	Disposable []string
	// Indexes are the paths of git's index files that the command is likely to change.
	Indexes []string
	// Outputs are the inodes of the real files that the command's own output goes to.
	Outputs []uint64
	// Rebuildable paths may be overwritten in a clash too, unless that would mix two installs of packages.
	Rebuildable rebuildable.Set
	// Committed, if set, reports whether the commit that is checked out has this content for a file.
	Committed func(name string, content *io.SectionReader) bool
	// These are as in snapshot.Accesses.
	Appended, Locks, Contended map[string]bool
	// InUse means that processes may still be writing to the upper.
	InUse bool
	// Outside and Imitated are as in snapshot.Outside. Wanted, if set, tells which paths to read.
	Outside  bool
	Imitated []string
	Wanted   func(name string) bool
	// StandInAt is as in snapshot.Outside.
	StandInAt func(name string) (StandIn, bool)
	// EnvFiles may be nil. Seed fills in EnvCopies.
	EnvFiles  EnvFiles
	EnvCopies map[string]*EnvCopy
	// Paging is for the removals that Collect finds.
	Paging tree.Paging

	seed        *tree.Entry // This is the upper's root as it was before the command ran.
	indexes     map[string]*safefs.Node
	locked      []*safefs.Node // The layer holds the locks of these real files for the command.
	originals   originals
	landedPages landedPages
	envDirs     map[string]*tree.Entry
	standIns    map[*tree.Entry][]byte // This has the content of the entries that stand for no real file.
	memory
}

// UserXattr reports whether the overlay keeps its marks in the user namespace
// of extended attributes, as it must for all but the machine's root.
func (l *Layer) UserXattr() bool { return l.Outside || !l.Owners.Privileged() }

// Seed makes the empty upper show the workspace as it is: an overlay's root has
// the attributes of the upper's, not of the lower's.
func (l *Layer) Seed() error {
	l.Start = tree.Now()
	// Changing an inode just after a stat makes the kernel (6.13 and later) take
	// a fine-grained time and stamp nothing earlier from then on. The stat in
	// Restore does that, so a change after Start has a ctime after Start.
	root, err := l.seedRoot()
	if err != nil {
		return err
	}
	l.seed = root
	l.holdIndexes()
	copies, err := l.seedEnvFiles(root)
	if err != nil {
		return err
	}
	if err := l.cover(copies); err != nil {
		return err
	}
	if err := l.noteEnvDirs(copies); err != nil {
		return err
	}
	return l.Owners.Restore(&l.Upper.Node, root)
}

func (l *Layer) seedRoot() (*tree.Entry, error) {
	root, err := l.Owners.Describe(l.Lower, tree.Root)
	if err != nil || root == nil {
		return nil, errors.Join(err, unix.ENOENT)
	}
	if !root.Foreign {
		return root, nil
	}
	// The upper cannot have that owner, so it gets this user, with no more access.
	own, err := l.Owners.Describe(l.Upper, tree.Root)
	if err != nil || own == nil {
		return nil, errors.Join(err, unix.ENOENT)
	}
	root.UID, root.GID, root.Rare = own.UID, own.GID, nil
	if unix.Access(l.Lower.ProcPath(), unix.W_OK) != nil {
		root.Mode &^= 0o222
	}
	return root, nil
}

// cover puts whiteouts over the covered paths, below copies of their ancestors. The ancestors of the seeded paths become copies too.
func (l *Layer) cover(seeded []string) error {
	for _, covered := range l.Covered {
		parent, err := l.Upper.MkdirAll(path.Dir(covered))
		if err != nil {
			return err
		}
		err = parent.Mknod(path.Base(covered), unix.S_IFCHR, 0)
		parent.Close()
		if err != nil {
			return err
		}
	}
	ancestors := map[string]bool{}
	for _, name := range slices.Concat(l.Covered, seeded) {
		for ancestor := path.Dir(name); ancestor != tree.Root; ancestor = path.Dir(ancestor) {
			ancestors[ancestor] = true
		}
	}
	lower, upper := l.Lower.Cursor(), l.Upper.Cursor()
	defer lower.Close()
	defer upper.Close()
	for ancestor := range ancestors {
		original, err := l.Owners.DescribePath(lower, ancestor)
		if err != nil || original == nil {
			return errors.Join(err, unix.ENOENT)
		}
		node, err := upper.Open(ancestor, unix.S_IFDIR)
		if err != nil {
			return err
		}
		err = l.Owners.Restore(node, original)
		node.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// marks is what the overlay noted on an upper entry.
type marks struct {
	any      bool
	copiedUp bool // The entry began as a copy of the lower one.
	opaque   bool // The lower directory does not show through.
	renamed  bool
}

// takeMarks moves the overlay's own attributes out of entry.
func (l *Layer) takeMarks(entry *tree.Entry) (found marks, redirect string) {
	prefix := "trusted.overlay."
	if l.UserXattr() {
		prefix = "user.overlay."
	}
	var kept []safefs.Xattr
	for _, xattr := range entry.More().Xattrs {
		name, private := strings.CutPrefix(xattr.Name, prefix)
		if !private {
			kept = append(kept, xattr)
			continue
		}
		found.any = true
		switch name {
		case "origin":
			found.copiedUp = true
		case "opaque":
			found.opaque = xattr.Value == "y"
		case "redirect":
			found.renamed, redirect = xattr.Value != "", xattr.Value
		default:
			// The overlay escapes an attribute that the command set under its prefix.
			if own, escaped := strings.CutPrefix(name, "overlay."); escaped {
				kept = append(kept, safefs.Xattr{Name: prefix + own, Value: xattr.Value})
			}
		}
	}
	slices.SortFunc(kept, func(a, b safefs.Xattr) int { return strings.Compare(a.Name, b.Name) })
	entry.SetXattrs(kept)
	return found, redirect
}

func isWhiteout(entry *tree.Entry) bool {
	return entry.Type() == unix.S_IFCHR && entry.More().Device == 0
}
