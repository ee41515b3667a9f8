package snapshot

import (
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/overlay"
	"clawrun/snapshot/internal/tree"
)

// Root is a directory that a command may change. Its paths are relative to it.
type Root struct {
	Path string `cbor:"1,keyasint"`
	// Covered paths are absent for the command.
	Covered []string `cbor:"2,keyasint,omitempty"`
	// Hidden paths, in which a * stands for any part of a name, never enter the
	// store. A command that would make, remove or replace one is in conflict.
	Hidden []string `cbor:"3,keyasint,omitempty"`
	// Transient marks a live root whose files are expected to vanish.
	Transient bool `cbor:"4,keyasint,omitempty"`
	// Disposable paths, which match at any depth, may be overwritten in a clash.
	Disposable []string `cbor:"-"`
	// Indexes are git's index files, which are compared by their entries in a clash.
	Indexes []string `cbor:"-"`
	// Outputs are the inodes of the files that the command's own output goes to.
	Outputs []uint64 `cbor:"-"`
	// EnvFiles can be set for one root of a staged command. EnvPatterns stand for them in the journal.
	EnvFiles    EnvFiles `cbor:"-"`
	EnvPatterns []string `cbor:"5,keyasint,omitempty"`
	// Spare can be set for the first root of a staged command, to a directory with an empty "upper" and
	// "work". If that can be renamed into the store, it becomes the root's layer.
	Spare string `cbor:"-"`
}

// Layer is the directories of the overlay to mount over a root.
type Layer struct {
	Root, Upper, Work string
	UserXattr         bool // The overlay must be mounted with the userxattr option.
}

// layer is a stage's upper over one root. Its Landed and Adjusted are guarded by the root's lock.
type layer struct {
	*overlay.Layer
	transient bool
	result    *overlay.Result
}

// Layers returns an overlay for each root that the stage began with.
func (st *Stage) Layers() []Layer {
	layers := make([]Layer, len(st.layers))
	for i, l := range st.layers {
		dir := st.store.layersDir()
		layers[i] = Layer{l.Path, path.Join(dir, st.layerName("upper", i)), path.Join(dir, st.layerName("work", i)), l.UserXattr()}
	}
	return layers
}

func (st *Stage) layerName(kind string, index int) string {
	if index > 0 {
		kind += strconv.Itoa(index)
	}
	return st.job.first.ID + "/" + kind
}

func (st *Stage) makeLayer(root Root) error {
	names := []string{st.job.first.ID, st.layerName("upper", len(st.layers)), st.layerName("work", len(st.layers))}
	if len(st.layers) == 0 && root.Spare != "" && unix.Renameat2(unix.AT_FDCWD, root.Spare, st.store.layers.FD(), names[0], unix.RENAME_NOREPLACE) == nil {
		names = nil
	}
	for _, name := range names[min(len(st.layers), 1):] {
		dir, err := st.store.layers.Mkdir(name)
		if err != nil {
			return err
		}
		dir.Close()
	}
	if err := st.openLayer(root); err != nil {
		return err
	}
	return st.layers[len(st.layers)-1].Seed()
}

func (st *Stage) openLayer(root Root) error {
	upper, err := st.store.layers.OpenDir(st.layerName("upper", len(st.layers)))
	if err != nil {
		return err
	}
	lower, err := safefs.Open(root.Path)
	if err != nil {
		upper.Close()
		return err
	}
	st.layers = append(st.layers, &layer{Layer: &overlay.Layer{
		Path: root.Path, Disposable: root.Disposable, Indexes: root.Indexes, Outputs: root.Outputs,
		Upper: upper, Lower: lower, Owners: st.store.owners.In(lower), Covered: root.Covered, Hidden: root.Hidden,
		EnvFiles: root.EnvFiles, Landed: map[string]bool{}, Adjusted: map[string]bool{},
	}})
	return nil
}

// AddTransient takes in one more root, after the command has ended and before
// Collect. A file put in the directory that it returns replaces the root's. If
// that file later vanishes, a rollback passes it over.
func (st *Stage) AddTransient(root string) (*safefs.Dir, error) {
	for _, l := range st.layers {
		if l.Path == root {
			return l.Upper, nil
		}
	}
	if err := st.makeLayer(Root{Path: root}); err != nil {
		return nil, err
	}
	added := st.layers[len(st.layers)-1]
	added.transient = true
	return added.Upper, nil
}

// collect returns what stands in the way of the layer's changes.
func (l *layer) collect(w *Workspace) (conflicts []tree.Conflict, err error) {
	defer l.consultGit(w.store)()
	l.Paging = w.store.paging
	if l.result, err = l.Collect(); err != nil {
		return nil, err
	}
	conflicts = l.result.Conflicts
	for _, hidden := range l.result.Trespasses {
		reason := "is hidden by the profile, and the command would make, remove or replace it"
		if safefs.Within(w.store.private, path.Join(l.Path, hidden)) {
			reason = reasonOwnState
		}
		conflicts = append(conflicts, tree.Conflict{Path: hidden, Reason: reason})
	}
	if len(l.result.Changes) > 0 && !l.stillInPlace(w) {
		conflicts = append(conflicts, tree.Conflict{Path: tree.Root, Reason: "(the workspace) was moved or deleted"})
	}
	return conflicts, nil
}

func (l *layer) stillInPlace(w *Workspace) bool {
	root, err := w.root(l.Path)
	if err != nil {
		return false
	}
	now, nowErr := root.Info()
	then, thenErr := l.Lower.Info()
	return nowErr == nil && thenErr == nil && now.Dev == then.Dev && now.Ino == then.Ino
}

func (st *Stage) roots() []string {
	var roots []string
	for _, l := range st.layers {
		roots = append(roots, l.Path)
	}
	return roots
}

// closeLayers lets go of the roots, and leaves the layers on disk.
func (st *Stage) closeLayers() {
	st.ahead.Close()
	st.store.mu.Lock()
	for _, l := range st.layers {
		delete(st.store.running, l)
		l.Close()
	}
	st.store.mu.Unlock()
	if st.workspace != nil {
		st.workspace.Unlock()
	}
}
