package gitrepo

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/reftable"
	"clawrun/snapshot/internal/tree"
)

// tableStore is one stack of reftables: a repository's, or a linked worktree's.
type tableStore struct {
	*tree.Inverse
	repo *repository
	list tree.Change
}

func (s *tableStore) holds(change tree.Change) bool {
	return tree.Below(change.Path, path.Dir(s.list.Path))
}

func (s *tableStore) table(name string) string { return path.Join(path.Dir(s.list.Path), name) }

func (s *tableStore) companions(add func(host, name string)) {
	before, _ := s.ReadFile(s.list.Path, s.list.Before, largestFile) // An unreadable list needs no companions, since a rollback could not read it either.
	after, _ := s.ReadFile(s.list.Path, s.list.After, largestFile)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(tableNames(before), tableNames(after))))) {
		if change, changed := s.Change(s.table(name)); (!changed || change.InPlace()) && !strings.Contains(name, "/") {
			add(s.list.Path, s.table(name))
		}
	}
}

// past returns the stack under one side of the list's change, or nil.
func (s *tableStore) past(side *tree.Entry) *reftable.Table {
	list, err := s.ReadFile(s.list.Path, side, largestFile)
	if err != nil {
		return nil
	}
	// A table never changes, so its version before or after the operation will do.
	stack, _ := readStack(list, reftable.AllLogs, func(name string) ([]byte, error) {
		left, found, _ := s.Sides(s.table(name))
		return s.ReadFile(s.table(name), cmp.Or(found, left), reftable.Largest)
	})
	return stack
}

func (s *tableStore) reconcile() (*refEdit, error) {
	if !s.repo.format().tables {
		if _, reconfigures := s.Change(s.repo.path("config")); !reconfigures && s.repo.exists() {
			return refusal(s.list.Path, ReasonMigrated), nil
		}
		return nil, nil
	}
	entry, err := s.Draft.Hashed(s.list.Path)
	if err != nil || !entry.IsFile() || entry.SameData(s.list.Before) {
		return nil, err
	}
	list, err := s.Draft.ReadFile(s.list.Path, largestFile)
	if err != nil {
		return nil, err
	}
	now, _ := readStack(list, reftable.AllLogs, func(name string) ([]byte, error) { return s.Draft.ReadFile(s.table(name), reftable.Largest) })
	left, found := s.past(s.list.Before), s.past(s.list.After)
	switch {
	case now == nil || now.HashSize == 0:
		return nil, nil // The current stack is broken, and restoring the old files may repair it.
	case left == nil || found == nil || cmp.Or(found.HashSize, now.HashSize) != now.HashSize:
		return refusal(s.list.Path, ReasonCompacted), nil
	}
	e := tableEdit{left: left, found: found, now: now, next: reftable.New(now.HashSize), force: s.Draft.Force}
	if e.takeBack(); len(e.clashes) > 0 && !e.force {
		return refusal(s.list.Path, "has later changes to "+e.clashesInWords()), nil
	} else if len(e.clashes) > 0 {
		s.Draft.Forced = append(s.Draft.Forced, s.list.Path)
	}
	if len(e.next.Refs)+len(e.next.Logs) == 0 {
		return &refEdit{}, nil
	}
	return s.push(e.next, entry, list)
}

// push adds a table to the stack, as git does. Git compacts it later.
func (s *tableStore) push(table *reftable.Table, entry *tree.Entry, list []byte) (*refEdit, error) {
	data, err := table.Encode()
	if err != nil {
		return nil, err
	}
	name := table.Name(crc32.ChecksumIEEE(slices.Concat(list, data)))
	files := []tree.Change{{Path: s.table(name)}, {Path: s.list.Path, Before: entry}}
	if files[0].Before, err = s.Draft.Hashed(files[0].Path); err == nil {
		files[0].After, err = s.Draft.NewFile(entry, data)
	}
	if err == nil {
		files[1].After, err = s.Draft.NewFile(entry, fmt.Appendf(nil, "%s\n%s\n", bytes.TrimSpace(list), name))
	}
	return &refEdit{files: files}, err
}

// tableEdit works out the table that takes an operation back, from the stack as it left it, found it, and is now.
type tableEdit struct {
	left, found, now, next *reftable.Table
	force                  bool
	clashes                []string // Later work is overwritten in these refs.
}

func (e *tableEdit) takeBack() {
	e.next.First, e.next.Last = e.now.Last+1, e.now.Last+1
	for _, name := range differing(e.left.Refs, e.found.Refs) {
		switch now := e.now.Refs[name]; {
		case now == e.found.Refs[name], now != e.left.Refs[name] && slices.Contains(leftovers, name):
			continue
		case now != e.left.Refs[name]:
			e.clashes = append(e.clashes, name)
		}
		e.next.Refs[name] = e.found.Refs[name]
	}
	present := slices.Sorted(maps.Keys(e.now.Refs))
	for name, ref := range maps.Clone(e.next.Refs) {
		for _, other := range clashing(name, present) {
			if _, set := e.next.Refs[other]; !set && ref != (reftable.Ref{}) {
				e.next.Refs[other], e.clashes = reftable.Ref{}, append(e.clashes, other)
			}
		}
	}
	e.takeBackLogs()
	e.followStash()
}

// clashesInWords names the first few refs that clash, each with where it is now.
func (e *tableEdit) clashesInWords() string {
	const named = 3
	var words []string
	slices.Sort(e.clashes)
	for _, name := range e.clashes[:min(named, len(e.clashes))] {
		word := gitchange.OfRef(name).Part()
		if id := e.now.Refs[name].ID; id != "" {
			word += " (now at " + gitchange.Commit{ID: hex.EncodeToString([]byte(id))}.Short() + ")"
		}
		words = append(words, word)
	}
	if len(e.clashes) > named {
		words = append(words, fmt.Sprint("and ", len(e.clashes)-named, " more"))
	}
	return strings.Join(words, ", ")
}

func (e *tableEdit) takeBackLogs() {
	keys := differing(e.left.Logs, e.found.Logs)
	slices.SortFunc(keys, func(a, b reftable.LogKey) int { return cmp.Compare(a.Index, b.Index) })
	for _, key := range keys {
		if e.found.Logs[key] != (reftable.Log{}) {
			e.next.Last = max(e.next.Last, key.Index)
		}
	}
	for _, key := range keys {
		left, found, now := e.left.Logs[key], e.found.Logs[key], e.now.Logs[key]
		switch {
		case now == left:
			e.next.Logs[key] = found
		case key.Ref != stash || now.New == found.New:
			// Later work wins in a reflog, except in the stash's, which holds the stashed work itself.
		case now.New == left.New:
			e.next.Logs[key] = found // Git rewrote only this entry's link to the one before.
		case left == (reftable.Log{}):
			// Git has reused this update index for another entry, so the old entry gets a new one.
			e.next.Last++
			e.next.Logs[reftable.LogKey{Ref: stash, Index: e.next.Last}] = found
		}
	}
	// Deleting a ref deletes its log too.
	for key := range e.now.Logs {
		if ref, set := e.next.Refs[key.Ref]; set && ref == (reftable.Ref{}) && key.Ref != stash {
			e.next.Logs[key] = reftable.Log{}
		}
	}
}

// followStash has refs/stash name the newest entry of its log, as git requires.
func (e *tableEdit) followStash() {
	var newest reftable.LogKey
	var id string
	logs, changed := maps.Clone(e.now.Logs), false
	for key, log := range e.next.Logs {
		logs[key], changed = log, changed || key.Ref == stash
	}
	for key, log := range logs {
		if key.Ref == stash && key.Index >= newest.Index && strings.Trim(log.New, "\x00") != "" {
			newest, id = key, log.New
		}
	}
	if _, set := e.next.Refs[stash]; changed || set && id != "" {
		e.next.Refs[stash] = reftable.Ref{ID: id}
	}
}
