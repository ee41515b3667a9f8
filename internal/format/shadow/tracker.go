package shadow

import (
	"bytes"
	"encoding/gob"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"clawrun/internal/base/safefs"
)

// Withheld has the absolute paths that commands do not see, and those that they see without their secrets.
type Withheld struct{ Hidden, Redacted []string }

// Tracker drops from a private tree whatever the host has changed since, and the copies of what is now withheld.
// It looks only into the directories that both sides have, and after the first time only at names that have had events.
// It is not safe for concurrent use.
type Tracker struct {
	tree, host string
	root       *record
	withheld   Withheld
	scanned    bool

	// The queue's lock guards these.
	pending map[string]bool
	missed  bool
}

// record is a path that both sides have. Records are saved, since nothing else could show later that the host had a file.
type record struct {
	// Host is the host's entry as it was when the tree's came to hide it. It is zero for directories that are merged.
	Host     stamp
	Redacted bool
	// Below is for a path that is a directory on both sides.
	Below map[string]*record
	Dir   bool

	watches []*watch
}

// Track returns the tracker of a tree that lies over a directory of the host. It keeps its records in a file beside the tree.
func Track(tree, host string) *Tracker {
	t := &Tracker{tree: tree, host: host, root: &record{}}
	saved, _ := os.ReadFile(t.file())
	if gob.NewDecoder(bytes.NewReader(saved)).Decode(t.root) != nil {
		t.root = &record{} // Without records, the times of the two sides decide.
	}
	return t
}

func (t *Tracker) file() string { return t.tree + ".shadows" }

// Close ends the tracker's watches.
func (t *Tracker) Close() { t.root.unwatch() }

// Sync brings the tree up to date, and reports whether it dropped anything. Call it before a command uses the tree, and after
// one has written to it. since is the earliest time at which what is new in the tree may have been put at its path.
func (t *Tracker) Sync(withheld Withheld, since time.Time) (dropped bool, err error) {
	pending, missed := events().take(t)
	whole := missed || !t.scanned || !slices.Equal(withheld.Hidden, t.withheld.Hidden) || !slices.Equal(withheld.Redacted, t.withheld.Redacted)
	if !whole && len(pending) == 0 {
		return false, nil
	}
	top, err := safefs.Open(t.tree)
	if errors.Is(err, os.ErrNotExist) {
		t.scanned = false
		return false, nil
	} else if err != nil {
		t.scanned = false
		return false, err
	}
	defer top.Close()
	t.withheld = withheld
	p := &pass{Tracker: t, hostWasLast: pending, since: since.UnixNano()}
	if whole {
		err = p.scan(t.root, top, ".")
	} else {
		for _, name := range slices.Sorted(maps.Keys(pending)) {
			err = errors.Join(err, p.revisit(top, name))
		}
	}
	if t.scanned = err == nil; p.recorded {
		var saved bytes.Buffer
		err = errors.Join(err, gob.NewEncoder(&saved).Encode(t.root), safefs.WriteDurably(t.file(), saved.Bytes()))
	}
	return p.dropped, err
}

// revisit checks one path, if its directory is on both sides.
func (p *pass) revisit(top *safefs.Dir, name string) error {
	parent, steps := p.root, strings.Split(name, "/")
	for _, step := range steps[:len(steps)-1] {
		if parent = parent.Below[step]; parent == nil || !parent.Dir {
			return nil
		}
	}
	dir, err := top.OpenDir(path.Dir(name))
	if err == nil {
		defer dir.Close()
		err = p.check(parent, dir, name)
	}
	if safefs.IsMissing(err) {
		return nil
	}
	return err
}

func (r *record) unwatch() {
	events().remove(r.watches)
	r.watches = nil
	for _, below := range r.Below {
		below.unwatch()
	}
}
