package snapshot

import (
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/overlay"
	"clawrun/snapshot/internal/tree"
)

// Outside is the upper directory of an overlay on a directory that a command may not change without approval. The
// caller has mounted it with the userxattr option, on the store's filesystem, and removes it once the stage has ended.
type Outside struct {
	Root  string `cbor:"1,keyasint"`
	Upper string `cbor:"-"`
	// Hidden is as in a Root.
	Hidden []string `cbor:"2,keyasint,omitempty"`
	// Imitated directories were shown to the command with their real mode, but not their other attributes. So were all dot-paths.
	Imitated []string `cbor:"3,keyasint,omitempty"`
	// StandInAt, if set, returns what the command was shown at a path, if that was not the real file. Its change starts from there.
	StandInAt func(name string) (StandIn, bool) `cbor:"-"`
}

// aboutSuffix names the file beside an upper from which recovery reads its Outside. One upper serves many
// commands until one of them writes, so its long lists are stored once and not in each record.
const aboutSuffix = ".about"

var errOutside = errors.New("it changes files outside the workspace")

func (o Outside) describe() error {
	if safefs.FileType(o.Upper+aboutSuffix) != 0 {
		return nil
	}
	encoded, err := tree.Encoding.Marshal(o)
	if err != nil {
		return err
	}
	return os.WriteFile(o.Upper+aboutSuffix, encoded, 0o600)
}

// TakeOutside has the next Collect read the wanted paths of an upper, which are relative to its root. A directory is read only if it is wanted itself.
// Commit refuses those changes: hold the stage, or call SplitOutside.
func (st *Stage) TakeOutside(o Outside, wanted func(name string) bool) error {
	if at := slices.IndexFunc(st.layers, func(l *layer) bool { return l.Path == o.Root && l.Outside }); at >= 0 {
		st.layers[at].Wanted = wanted
		return nil
	}
	upper, err := safefs.Open(o.Upper)
	if err != nil {
		return err
	}
	lower, err := safefs.Open(o.Root)
	if err != nil {
		upper.Close()
		return err
	}
	started := time.Unix(0, st.job.first.Started)
	st.layers = append(st.layers, &layer{Layer: &overlay.Layer{
		Path: o.Root, Upper: upper, Lower: lower, Owners: st.store.owners.In(lower), Hidden: o.Hidden, Outside: true, Imitated: o.Imitated, Wanted: wanted,
		Start: tree.Time{Sec: started.Unix(), Nsec: int64(started.Nanosecond())}, Landed: map[string]bool{}, Adjusted: map[string]bool{},
	}})
	if o.StandInAt != nil {
		st.layers[len(st.layers)-1].StandInAt = func(name string) (overlay.StandIn, bool) {
			shown, found := o.StandInAt(name)
			return overlay.StandIn(shown), found
		}
	}
	return nil
}

func (st *Stage) splitAtOutside() (inside, outside []part) {
	for _, p := range st.parts {
		if st.layerOf(p).Outside {
			outside = append(outside, p)
		} else {
			inside = append(inside, p)
		}
	}
	return inside, outside
}

// Outside returns those of the collected changes that TakeOutside asked for.
func (st *Stage) Outside() ChangeSet {
	_, outside := st.splitAtOutside()
	return ChangeSet{workspace: st.record.Workspace, parts: outside, blobs: st.store.blobs}
}

// AdmitOutside says whether Commit may apply those changes, as when the user has approved them in advance.
func (st *Stage) AdmitOutside(admitted bool) { st.admitted = admitted }

// SplitOutside makes those changes, once saved, the operation id, held or discarded.
func (st *Stage) SplitOutside(id string, state State, reason string) (Operation, error) {
	inside, outside := st.splitAtOutside()
	return st.splitInto(inside, outside, id, state, reason)
}

// rescueOutside moves an interrupted command's uppers among its layers, since their owner removes them, and returns those that it wrote to.
func (s *Store) rescueOutside(r record) (written []Outside, err error) {
	for i, upper := range r.Outside {
		o := Outside{Upper: path.Join(s.layersDir(), r.ID, "outside"+strconv.Itoa(i))}
		if err := os.MkdirAll(path.Dir(o.Upper), 0o700); err != nil {
			return nil, err
		}
		for _, suffix := range []string{aboutSuffix, ""} {
			if err := os.Rename(upper+suffix, o.Upper+suffix); err != nil && !safefs.IsMissing(err) {
				return nil, err
			}
		}
		// A loss of power can leave either unwritten, as it can any part of a layer.
		encoded, _ := os.ReadFile(o.Upper + aboutSuffix)
		if entries, _ := os.ReadDir(o.Upper); len(entries) > 0 && tree.Decoding.Unmarshal(encoded, &o) == nil {
			written = append(written, o)
		}
	}
	return written, nil
}
