// Package agentstate decides what a whole agent may do with each of its own files. It reads files, and changes none.
package agentstate

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
)

// Class says how a change to a path is treated.
type Class uint8

// The classes.
const (
	Foreign  Class = iota // The path is no part of the state, or lies in a cache.
	Data                  // The change is made, and not recorded.
	Memory                // The change is made, and is in history.
	Settings              // The change is judged by its keys.
	Guarded               // The change is held.
)

// alwaysGuarded has what runs code in the state of any agent.
var alwaysGuarded = []string{".git", "bin", "node_modules", ".env"}

// Layout is an agent's state with its symlinks followed, as they were at its start.
type Layout struct {
	// Paths are the files and directories of the state, and Caches the directories in them that have a private layer.
	Paths, Caches []string
	// Memory has the patterns of the memory files.
	Memory []string

	named            []string // These are the Paths as they were written.
	guarded          []string
	sealed           []string
	settings         map[string]settingsFile
	beside           []string // These are the patterns of the locks, backups and temporary files that lie beside a file of the state.
	holders          []string // These directories hold such a file.
	links            []string // These symlinks lead to a part of the state.
	roots            []string
	agent, workspace string
}

type settingsFile struct {
	name string // This tells the format, which a symlink's target may not.
	keys Keys
}

// NewLayout follows the symlinks that no command could have made. The patterns in private, which commands do not see, name the logins and
// transcripts: they may be symlinks that lead out of the state too.
func NewLayout(agent *api.Agent, private, roots, sealed []string, workspace string) *Layout {
	state := agent.State
	l := &Layout{agent: agent.Name, named: state.Paths, settings: map[string]settingsFile{}, roots: roots, sealed: sealed, workspace: workspace}
	resolve := func(patterns ...string) (resolved []string) {
		for _, pattern := range withSymlinks(patterns) {
			found := safefs.Resolve(pattern, safefs.FileType)
			l.links = append(l.links, slices.DeleteFunc(slices.Clone(found.Links), func(link string) bool { return safefs.WithinAny(link, roots) || slices.Contains(l.links, link) })...)
			if found.Through(roots) || safefs.WithinAny(found.Path, sealed) {
				continue
			}
			if resolved = append(resolved, found.Path); !safefs.WithinAny(found.Path, l.Paths) && !strings.Contains(found.Path, "*") {
				l.Paths = append(l.Paths, found.Path)
			}
		}
		return resolved
	}
	resolve(state.Paths...)
	for _, dir := range l.Paths {
		for _, name := range alwaysGuarded {
			l.guarded = append(l.guarded, dir+"/"+name)
		}
	}
	resolve(slices.DeleteFunc(slices.Clone(private), func(pattern string) bool { return !safefs.WithinAny(pattern, state.Paths) })...)
	l.Memory, l.Caches, l.guarded = resolve(state.Memory...), resolve(state.Caches...), append(l.guarded, resolve(state.Guarded...)...)
	for _, name := range slices.Sorted(maps.Keys(state.Settings)) {
		for _, target := range resolve(name) {
			l.settings[target] = settingsFile{name, state.Settings[name]}
		}
	}
	for _, name := range slices.Concat(state.Paths, l.Paths) {
		if safefs.FileType(safefs.Resolve(name, safefs.FileType).Path) != unix.S_IFDIR {
			name = path.Join(safefs.Resolve(path.Dir(name), safefs.FileType).Path, path.Base(name))
			for _, suffix := range besideSuffixes {
				l.beside = append(l.beside, name+suffix)
			}
			l.holders = append(l.holders, path.Dir(name))
		}
	}
	return l
}

// Guard guards more paths, where they lie in the state.
func (l *Layout) Guard(paths []string) {
	for _, name := range paths {
		if path.IsAbs(name) {
			l.guarded = append(l.guarded, safefs.Resolve(name, safefs.FileType).Path)
		}
	}
}

// withSymlinks adds to patterns the symlinks that they match.
func withSymlinks(patterns []string) []string {
	all := slices.Clone(patterns)
	for _, pattern := range patterns {
		if strings.Contains(pattern, "*") {
			matches, _ := filepath.Glob(pattern) // A name that is no valid pattern has no matches.
			all = append(all, slices.DeleteFunc(matches, func(name string) bool { return safefs.FileType(name) != unix.S_IFLNK })...)
		}
	}
	return all
}

var besideSuffixes = []string{".lock", ".tmp*", ".*.tmp", ".bak*", ".backup*", ".corrupted*", "-wal", "-shm", "-journal"}

// Shows reports whether a pattern of what commands do not see names a part of the state.
func (l *Layout) Shows(pattern string) bool {
	if slices.ContainsFunc(l.roots, func(root string) bool {
		return safefs.Within(pattern, root) && safefs.WithinAny(path.Dir(root), l.Paths)
	}) {
		return false
	}
	return safefs.WithinAny(pattern, l.named) || safefs.WithinAny(pattern, l.Paths) || safefs.MatchesAbove(l.beside, pattern)
}

// temporary matches the names under which programs write a file before they rename it. No agent loads those.
var temporary = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\.tmp([.-][\da-f.-]*\d[\da-f.-]*)?$|/(\.tmp|sed)[A-Za-z\d]{6}$`)
})

// Link returns where a symlink leads, if it is one by which the agent finds a part of its state.
func (l *Layout) Link(absolute string) (target string, is bool) {
	if !slices.Contains(l.links, absolute) || safefs.FileType(absolute) != unix.S_IFLNK {
		return "", false
	}
	return safefs.Resolve(absolute, safefs.FileType).Path, true
}

// Class tells what a path without symlinks is, by its name alone.
func (l *Layout) Class(absolute string) Class {
	if slices.Contains(l.links, absolute) {
		return Guarded
	}
	holder := ""
	for _, name := range l.Paths {
		if safefs.Within(absolute, name) && len(name) > len(holder) {
			holder = name
		}
	}
	inRoot := func(root string) bool {
		return safefs.Within(absolute, root) && (holder == "" || root != holder && safefs.Within(root, holder))
	}
	if slices.ContainsFunc(l.roots, inRoot) || safefs.WithinAny(absolute, l.sealed) || holder == "" && !l.isBeside(absolute) {
		return Foreign
	}
	_, isSettings := l.settingsAt(absolute)
	cached := safefs.WithinAny(path.Dir(absolute), l.Caches)
	switch {
	case isSettings:
		return Settings
	case temporary().MatchString(absolute) && safefs.FileType(absolute) != unix.S_IFDIR && !cached:
		return Data
	case cached && (temporary().MatchString(absolute) || !safefs.MatchesAbove(l.inCache(absolute), absolute)):
		return Foreign
	case safefs.MatchesAbove(l.guarded, absolute) && !slices.Contains(l.Caches, absolute):
		return Guarded
	case safefs.MatchesAbove(l.Memory, absolute):
		return Memory
	}
	return Data
}

// inCache returns the patterns that name something inside the cache that holds a path. Their changes do not stay in its layer.
func (l *Layout) inCache(absolute string) []string {
	return slices.DeleteFunc(slices.Concat(l.guarded, l.Memory), func(pattern string) bool {
		return slices.Contains(alwaysGuarded, path.Base(pattern)) ||
			!slices.ContainsFunc(l.Caches, func(dir string) bool { return safefs.Within(absolute, dir) && safefs.Within(path.Dir(pattern), dir) })
	})
}

// isBeside reports whether a path outside the state is one that writing a file of the state needs.
func (l *Layout) isBeside(absolute string) bool {
	if slices.Contains(l.holders, path.Dir(absolute)) && len(path.Base(absolute)) == len(".tmpXXXXXX") && strings.HasPrefix(path.Base(absolute), ".tmp") {
		return true
	}
	return slices.ContainsFunc(l.beside, func(pattern string) bool { return safefs.Matches(pattern, absolute) })
}

func (l *Layout) settingsAt(absolute string) (settingsFile, bool) {
	if file, found := l.settings[absolute]; found {
		return file, true
	}
	for _, pattern := range slices.Sorted(maps.Keys(l.settings)) {
		if safefs.Matches(pattern, absolute) {
			return l.settings[pattern], true
		}
	}
	return settingsFile{}, false
}

// OnlyData reports whether a path is data, and so is all that could lie below it.
func (l *Layout) OnlyData(absolute string) bool {
	depth := strings.Count(absolute, "/") + 1
	above := func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		return len(parts) >= depth && safefs.Matches(strings.Join(parts[:depth], "/"), absolute)
	}
	return l.Class(absolute) == Data && l.Class(absolute+"/entry") == Data &&
		!slices.ContainsFunc(slices.Concat(l.Paths, l.Caches, l.Memory, l.guarded, l.links, l.roots, l.sealed, slices.Collect(maps.Keys(l.settings))), above)
}
