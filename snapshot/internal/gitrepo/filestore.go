package gitrepo

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// fileStore is the ref files and the packed-refs of one repository. A ref's value is the text that its file would have.
type fileStore struct {
	*tree.Inverse
	repo  *repository
	loose []string // The operation changed the files of these refs.
	// repacks means that the operation changed packed-refs, and uncovers that it made or removed a file over it.
	repacks, uncovers bool
}

// newFileStore returns nil unless the operation changed refs in a way that git does.
func newFileStore(v *tree.Inverse, gitDir string) *fileStore {
	s := &fileStore{Inverse: v, repo: &repository{Draft: v.Draft, dir: gitDir}}
	if refs, changed := v.Change(s.repo.path("refs")); changed && !refs.KeepsDir() {
		return nil
	}
	if _, migrates := v.Change(s.repo.path(tablesDir)); migrates || !s.repo.entry("HEAD").IsFile() {
		return nil
	}
	for _, change := range v.Changes {
		switch name := strings.TrimPrefix(change.Path, gitDir+"/"); {
		case change.InPlace(), !s.holds(change):
		case slices.ContainsFunc([]*tree.Entry{change.Before, change.After}, func(e *tree.Entry) bool { return e != nil && !e.IsFile() && !e.IsDir() }):
			return nil
		case name == packedRefs:
			s.repacks = true
		case change.Before.IsFile() || change.After.IsFile():
			s.loose, s.uncovers = append(s.loose, name), s.uncovers || change.Before.IsFile() != change.After.IsFile()
		}
	}
	if !s.repacks && s.loose == nil {
		return nil
	}
	return s
}

func (s *fileStore) holds(change tree.Change) bool {
	return change.Path == s.repo.path(packedRefs) || tree.Below(change.Path, s.repo.path("refs"))
}

// sides returns the text of a file as the operation left it and as it found it, which is empty for none.
func (s *fileStore) sides(name string) (left, found []byte, known bool) {
	name = s.repo.path(name)
	leftEntry, foundEntry, known := s.Sides(name)
	left, leftErr := s.ReadFile(name, leftEntry, largestFile)
	found, foundErr := s.ReadFile(name, foundEntry, largestFile)
	return left, found, known && (leftErr == nil || !leftEntry.IsFile()) && (foundErr == nil || !foundEntry.IsFile())
}

// differing returns the keys whose values differ.
func differing[K, V comparable](a, b map[K]V) (keys []K) {
	for key, value := range a {
		if b[key] != value {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, inBoth := a[key]; !inBoth {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *fileStore) companions(add func(host, name string)) {
	list := s.repo.path(packedRefs)
	if !s.repacks {
		if s.uncovers {
			add(s.repo.path(s.loose[0]), list)
		}
		return
	}
	left, found, _ := s.sides(packedRefs)
	for _, name := range differing(parsePacked(left), parsePacked(found)) {
		if _, changed := s.Change(s.repo.path(name)); !changed && s.repo.entry(name).IsFile() {
			add(list, s.repo.path(name))
		}
	}
}

// refState is one ref's file, and its line in packed-refs.
type refState struct{ loose, packed string }

func (r refState) value() string {
	if r.loose != "" {
		return r.loose
	}
	return r.packed
}

// fileEdit holds the state of one call of reconcile.
type fileEdit struct {
	*fileStore
	refEdit
	entries map[string]*tree.Entry // These are the files that have been read, as they were before this edit.
	packed  []byte
	now     map[string]string // These are the refs in the current packed-refs.
	wanted  map[string]string // These are the new values, with "" for a deletion.
}

func (e *fileEdit) read(name string) ([]byte, error) {
	entry, err := e.Draft.Hashed(e.repo.path(name))
	if e.entries[name] = entry; err != nil || !entry.IsFile() {
		return nil, err
	}
	return e.Draft.ReadFile(e.repo.path(name), largestFile)
}

func (s *fileStore) reconcile() (_ *refEdit, err error) {
	if s.repo.format().tables {
		return refusal(s.repo.path(tablesList), ReasonMigrated), nil
	}
	e := &fileEdit{fileStore: s, entries: map[string]*tree.Entry{}, wanted: map[string]string{}}
	var leftText, foundText []byte
	known := true
	if e.packed, err = e.read(packedRefs); err != nil {
		return nil, err
	} else if s.repacks || s.uncovers {
		leftText, foundText, known = s.sides(packedRefs)
	}
	e.now = parsePacked(e.packed)
	leftPacked, foundPacked := parsePacked(leftText), parsePacked(foundText)
	asLeft := !s.repacks || bytes.Equal(e.packed, leftText)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.loose, differing(leftPacked, foundPacked))))) {
		leftFile, foundFile, readable := s.sides(name)
		file, err := e.read(name)
		if _, changed := s.Change(s.repo.path(name)); err != nil || changed && !readable {
			return nil, err // A file that was only moved has no saved content, so the operation's own changes are used.
		}
		state := func(file []byte, packed map[string]string) refState {
			return refState{strings.TrimSpace(string(file)), packed[name]}
		}
		left, found, now := state(leftFile, leftPacked), state(foundFile, foundPacked), state(file, e.now)
		// Where an earlier release recorded the operation, only packed-refs itself can say what lay under a new file.
		if !known && found.loose == "" && now.packed != "" {
			if now.loose != left.loose || now.packed == left.loose {
				return refusal(s.repo.path(name), ReasonPacked), nil
			}
			left.packed, found.packed = now.packed, now.packed
		}
		asLeft = asLeft && now.loose == left.loose && (now.packed == left.packed || left.loose != "" && found.loose != "")
		e.takeBack(name, left.value(), found.value(), now.value())
	}
	if clashes := e.makeRoom(); asLeft && !clashes {
		return nil, nil
	}
	return &e.refEdit, e.write()
}

func (e *fileEdit) takeBack(name, left, found, now string) {
	reason := tree.ReasonModified
	switch {
	case left == found, now == found:
		return
	case now == left:
		reason = ""
	case now == "":
		reason = tree.ReasonDeleted
	}
	e.set(name, found, reason)
}

// set gives a ref a new value. A reason means that later work is in the way, which is a conflict unless forced.
func (e *fileEdit) set(name, value, reason string) {
	switch {
	case reason != "" && !e.Draft.Force:
		e.conflicts = append(e.conflicts, tree.Conflict{Path: e.repo.path(name), Reason: reason})
		return
	case reason != "":
		e.Draft.Forced = append(e.Draft.Forced, e.repo.path(name))
	}
	e.wanted[name] = value
}

// makeRoom handles later refs whose names clash with the restored ones, and reports whether there are any.
func (e *fileEdit) makeRoom() (clashes bool) {
	var packed []string
	for _, name := range slices.Sorted(maps.Keys(e.wanted)) {
		if e.wanted[name] == "" || e.entries[name].IsFile() {
			continue
		}
		if packed == nil {
			packed = slices.Sorted(maps.Keys(e.now))
		}
		others := slices.Concat(clashing(name, packed), e.repo.looseRefs(name))
		for dir := path.Dir(name); dir != "refs"; dir = path.Dir(dir) {
			if e.repo.entry(dir).IsFile() {
				others = append(others, dir)
			}
		}
		for _, other := range others {
			if value, goes := e.wanted[other]; !goes || value != "" {
				clashes = true
				e.set(other, "", "was created, and git cannot have it beside a ref that would come back")
			}
		}
	}
	return clashes
}

// write gives each remaining ref a loose file, which overrides its line in packed-refs.
func (e *fileEdit) write() (err error) {
	for _, name := range append([]string{"HEAD"}, slices.Collect(maps.Keys(e.wanted))...) {
		if _, read := e.entries[name]; !read {
			if _, err := e.read(name); err != nil {
				return err
			}
		}
	}
	put := func(name string, like *tree.Entry, text []byte) {
		change := tree.Change{Path: e.repo.path(name), Before: e.entries[name]}
		if text != nil && err == nil {
			change.After, err = e.Draft.NewFile(like, text)
		}
		e.files = append(e.files, change)
	}
	for name, value := range e.wanted {
		if value != "" {
			put(name, e.entries["HEAD"], []byte(value+"\n"))
		} else if e.entries[name].IsFile() {
			put(name, nil, nil)
		}
	}
	if rest := withoutPacked(e.packed, func(name string) bool { value, set := e.wanted[name]; return set && value == "" }); len(rest) < len(e.packed) {
		put(packedRefs, e.entries[packedRefs], rest)
	}
	return err
}

// withoutPacked takes refs out of a packed-refs file, each with the line after it that has its peeled value.
func withoutPacked(text []byte, goes func(name string) bool) []byte {
	rest, going := []byte{}, false
	for line := range bytes.Lines(text) {
		if line[0] != '^' {
			_, name, _ := bytes.Cut(bytes.TrimSpace(line), []byte{' '})
			going = line[0] != '#' && goes(string(name))
		}
		if !going {
			rest = append(rest, line...)
		}
	}
	return rest
}
