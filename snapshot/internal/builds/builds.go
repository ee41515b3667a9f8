// Package builds keeps a rollback from leaving a stale build. Tools such as make and cargo build a source
// again only if it is newer than its output, so they would take a source with its old time for built.
package builds

import (
	"io"
	"path"
	"slices"

	"clawrun/internal/base/rebuildable"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// Facts is what a draft does not tell of its rollback.
type Facts struct {
	// Since is when the earliest of the operations started. Nothing older was built from their changes.
	Since tree.Time
	// Built means that a later build is known to stay.
	Built bool
	// IsSource is false for what must have its old time in any case.
	IsSource func(name string) bool
}

// Retime gives the sources that a finished draft restores the current time, if a later build stays. It returns their paths.
func Retime(d *tree.Draft, facts Facts) (retimed []string, err error) {
	s := newSearch(d, facts.Since)
	defer s.close()
	// A large rollback finds a build from its first sources, or not at all.
	const mostAsked = 64
	asked := 0
	ask := func(name string) {
		if asked < mostAsked && rebuildable.PackageTree(name) == "" && facts.IsSource(name) {
			s.startAt(path.Dir(name))
			asked++
		}
	}
	for change := range tree.All(d.Changes) {
		if asked == mostAsked {
			break
		} else if bringsContent(change) {
			ask(change.Path)
		}
	}
	for _, name := range d.Backdated {
		ask(name)
	}
	if len(s.near) == 0 || !s.findsBuild() && !facts.Built {
		return nil, nil
	}
	d.Backdated = slices.DeleteFunc(d.Backdated, func(name string) bool { return !facts.IsSource(name) })
	if err := d.SpareBackdated(); err != nil {
		return nil, err
	}
	now := tree.Now()
	err = tree.Update(d.Changes, func(changes []tree.Change) error {
		for i, change := range changes {
			// An output that comes back must go on looking as old as it is.
			if !bringsContent(change) || !facts.IsSource(change.Path) || s.isTarget(change.Path) || IsSavedProgram(d.Blobs, change.After) {
				continue
			}
			fresh := *change.After
			fresh.Mtime = now
			changes[i].After, retimed = &fresh, append(retimed, change.Path)
		}
		return nil
	})
	return retimed, err
}

// bringsContent is false for a file that only gets a name back, which a new time would part from its other names.
func bringsContent(c tree.Change) bool {
	return c.After.IsFile() && c.RenamePair == "" && !c.After.SameData(c.Before) && (c.After.Shared == nil || c.Before != nil)
}

var outputs = []string{"build", "dist", "out", "target", "obj", "_build", "_site", "CMakeFiles", "*.o", "*.a", "*.so", "*.class", "*.tsbuildinfo"}

// IsOutput reports whether a relative path has a name that builds write to.
func IsOutput(name string) bool { return safefs.MatchesAnywhere(outputs, name) }

// IsSavedProgram reports whether an entry is a compiled program whose content is in the store.
func IsSavedProgram(blobs *blob.Store, e *tree.Entry) bool {
	if !isExecutable(e) {
		return false
	}
	content := e.Content.Reader(blobs)
	defer content.Close()
	return isELF(content)
}

func isExecutable(e *tree.Entry) bool { return e.IsFile() && e.Mode&0o111 != 0 }

func isELF(content io.Reader) bool {
	var magic [4]byte
	_, err := io.ReadFull(content, magic[:])
	return err == nil && string(magic[:]) == "\x7fELF"
}
