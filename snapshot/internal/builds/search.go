package builds

import (
	"io"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/rebuildable"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// mostEntries bounds a search, so that its cost does not follow the size of the workspace.
const mostEntries = 4000

var (
	makefiles = []string{"GNUmakefile", "makefile", "Makefile"}
	// buildFiles belong to the tools that go by times, and whose output may have any name.
	buildFiles = append([]string{"Cargo.toml", "CMakeLists.txt", "build.ninja", "meson.build"}, makefiles...)
)

// search looks in a draft for output that is newer than a time. It goes by the files,
// and not by history, since the user builds outside clawrun too.
type search struct {
	draft  *tree.Draft
	cursor *safefs.Cursor
	since  tree.Time
	// The directories to list, the likeliest first: those above the sources, those with an output's name, and the rest.
	near, named, far []string
	queued           map[string]bool
	hasBuildFile     bool
	// targets has the patterns of the names that the makefiles make.
	targets []string
}

func newSearch(d *tree.Draft, since tree.Time) *search {
	return &search{draft: d, cursor: d.Root.Cursor(), since: since, queued: map[string]bool{}}
}

func (s *search) close() { s.cursor.Close() }

// startAt has the search begin in a directory and those above it, and reads their makefiles.
func (s *search) startAt(dir string) {
	for ; !s.queued[dir]; dir = path.Dir(dir) {
		s.near, s.queued[dir] = append(s.near, dir), true
		parent, _, err := s.cursor.Parent(path.Join(dir, buildFiles[0]))
		for i := 0; i < len(buildFiles) && err == nil; i++ {
			if _, missing := parent.Stat(buildFiles[i]); missing != nil {
				continue
			}
			if s.hasBuildFile = true; slices.Contains(makefiles, buildFiles[i]) {
				text, _ := s.draft.Real().ReadFile(path.Join(dir, buildFiles[i]), largestMakefile) // Other signs of a build remain.
				s.targets = append(s.targets, targetsOf(string(text))...)
			}
		}
	}
}

func (s *search) isTarget(name string) bool {
	base := path.Base(name)
	return slices.ContainsFunc(s.targets, func(pattern string) bool { return safefs.Matches(pattern, base) })
}

func (s *search) findsBuild() bool {
	// The root is the likeliest place of all, and was queued last.
	slices.SortStableFunc(s.near, func(a, b string) int { return len(a) - len(b) })
	for left := mostEntries; left > 0; {
		dir, found := s.next()
		if !found {
			break
		}
		names := s.list(dir)
		names = names[:min(len(names), left, mostEntries/2)]
		if left -= 1 + len(names); slices.ContainsFunc(names, func(name string) bool { return s.visit(path.Join(dir, name)) }) {
			return true
		}
	}
	return false
}

func (s *search) next() (dir string, found bool) {
	for _, queue := range []*[]string{&s.near, &s.named, &s.far} {
		if len(*queue) > 0 {
			dir, *queue = (*queue)[0], (*queue)[1:]
			return dir, true
		}
	}
	return "", false
}

// list returns the names in a real directory, or none if it cannot be read.
func (s *search) list(name string) []string {
	dir, err := s.draft.Root.OpenDir(name)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Names()
	return names
}

// visit reports whether a path is a later build's output, and queues it if it is a directory.
func (s *search) visit(name string) bool {
	parent, base, err := s.cursor.Parent(name)
	if err != nil {
		return false
	}
	stat, err := parent.Stat(base)
	if err != nil {
		return false
	}
	entry := &tree.Entry{Mode: stat.Mode, Mtime: tree.Time{Sec: stat.Mtim.Sec, Nsec: stat.Mtim.Nsec}}
	if change, changed := tree.Find(s.draft.Changes, name); changed {
		entry = change.After
	}
	switch {
	case !entry.IsDir():
		return entry.IsFile() && entry.Mtime.After(s.since) && (IsOutput(name) || s.isTarget(name) || isExecutable(entry) && s.isProgram(name))
	case s.queued[name], strings.HasPrefix(base, "."), rebuildable.PackageTree(name) != "":
	case IsOutput(name):
		s.named = append(s.named, name)
	case s.hasBuildFile:
		s.far = append(s.far, name)
	}
	return false
}

func (s *search) isProgram(name string) bool {
	file, err := s.draft.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return isELF(io.NewSectionReader(file, 0, file.Size))
}
