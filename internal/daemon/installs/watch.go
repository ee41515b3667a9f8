package installs

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/outside"
	"clawrun/sandbox/reach"
)

// Tracker says which of the commands that share some caches made each install. Its zero value is ready, and it is safe for concurrent use.
type Tracker struct {
	mu sync.Mutex
	// patterns are those of written that lie in the layers, without symlinks.
	written, patterns []string
	layers            []reach.CacheLayer
	// writers has the running command that last wrote to each install, and taken the time of the last change that was reported.
	writers map[string]*Watch
	taken   map[string]time.Time
}

// Watch follows one command. An install is a path that matches one of its patterns, with all below it.
type Watch struct {
	Caches
	// Since is when the command started, by the clock of file times.
	Since    time.Time
	tracker  *Tracker
	patterns []string
}

// Watch begins to follow a command that has yet to start.
func (t *Tracker) Watch(caches Caches, patterns []string) *Watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writers == nil {
		t.writers, t.taken = map[string]*Watch{}, map[string]time.Time{}
	}
	if !slices.Equal(patterns, t.written) || !slices.Equal(caches.Layers, t.layers) {
		t.written, t.layers, t.patterns = patterns, caches.Layers, nil
		for _, pattern := range patterns {
			pattern = outside.Resolve(pattern)
			if _, found := caches.Holding(path.Dir(pattern)); found && !slices.Contains(t.patterns, pattern) {
				t.patterns = append(t.patterns, pattern)
			}
		}
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Every kernel has this clock.
	return &Watch{Caches: caches, Since: time.Unix(now.Unix()), tracker: t, patterns: t.patterns}
}

// InstallOf returns the install that a path belongs to, or "".
func (w *Watch) InstallOf(absolute string) string { return installOf(w.patterns, absolute) }

func installOf(patterns []string, absolute string) string {
	for _, pattern := range patterns {
		if fixed, _, _ := strings.Cut(pattern, "*"); !strings.HasPrefix(absolute, fixed) {
			continue
		}
		names, depth := strings.Split(absolute, "/"), strings.Count(pattern, "/")+1
		if install := strings.Join(names[:min(depth, len(names))], "/"); safefs.Matches(pattern, install) {
			return install
		}
	}
	return ""
}

// Writing notes that the command is about to change a path.
func (w *Watch) Writing(absolute string) {
	if install := w.InstallOf(absolute); install != "" && !w.isDisposable(absolute) {
		w.tracker.mu.Lock()
		defer w.tracker.mu.Unlock()
		w.tracker.writers[install] = w
	}
}

// Found is what a command has done to installs.
type Found struct {
	// Changed has the installs that it made, changed or removed.
	Changed []string
	// stirred has the directories whose entries changed meanwhile, with the time at which the upper got each.
	stirred map[string]time.Time
}

// Empty reports whether no install can have changed.
func (f Found) Empty() bool { return len(f.Changed)+len(f.stirred) == 0 }

// Take returns what has happened since it was last called. Unless a directory of installs has changed, it looks at none of them.
func (w *Watch) Take() (found Found) {
	t, candidates := w.tracker, map[string]bool{}
	found.stirred = map[string]time.Time{}
	for _, pattern := range w.patterns {
		// Not every call is reported, but the others move the time of the install itself, or of its directory.
		for _, dir := range w.Glob(strings.TrimSuffix(pattern, "/*")) {
			layer, _ := w.Holding(dir)
			inUpper := layer.Upper + dir[len(layer.Root):]
			if stat, err := safefs.Lstat(inUpper); err != nil || changed(stat).Before(w.Since) {
				continue
			}
			found.stirred[dir] = born(unix.AT_FDCWD, inUpper)
			if !strings.HasSuffix(pattern, "/*") {
				candidates[dir] = true
				continue
			}
			for _, install := range w.Glob(dir + "/*") {
				if stat, err := safefs.Lstat(layer.Upper + install[len(layer.Root):]); err == nil && !changed(stat).Before(w.Since) {
					candidates[install] = true
				}
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for install, writer := range t.writers {
		if writer == w {
			candidates[install] = true
			delete(t.writers, install)
		}
	}
	for _, install := range slices.Sorted(maps.Keys(candidates)) {
		if t.writers[install] != nil {
			continue
		}
		if last := w.LastChange(install); !last.Before(w.Since) && last.After(t.taken[install]) {
			t.taken[install], found.Changed = last, append(found.Changed, install)
		}
	}
	return found
}

// End leaves the installs that the command was writing to whichever command changes them next.
func (w *Watch) End() {
	w.tracker.mu.Lock()
	defer w.tracker.mu.Unlock()
	maps.DeleteFunc(w.tracker.writers, func(_ string, writer *Watch) bool { return writer == w })
}

// Withdrew reports whether a command has removed a path that only commands had, and that was there at the given time.
// That leaves no trace in the upper. A path also goes when its cache is pruned, but then its directory is newer.
func (w *Watch) Withdrew(found Found, absolute string, at time.Time) bool {
	for dir, made := range found.stirred {
		if safefs.Within(path.Dir(absolute), dir) && made.Before(at) {
			return !w.Has(absolute)
		}
	}
	return false
}

// Settings returns the files that the command has changed at, or directly in, the paths that match the patterns. Installs are left out.
func (w *Watch) Settings(patterns []string) (files []string) {
	for _, pattern := range patterns {
		if _, inside := w.Holding(path.Dir(pattern)); !inside {
			continue
		}
		for _, name := range slices.Concat(w.Glob(pattern), w.Glob(pattern+"/*")) {
			layer, _ := w.Holding(name)
			stat, err := safefs.Lstat(layer.Upper + name[len(layer.Root):])
			if err == nil && !isDir(stat) && !changed(stat).Before(w.Since) && safefs.FileType(name) != unix.S_IFDIR &&
				w.InstallOf(name) == "" && !w.isDisposable(name) && !slices.Contains(files, name) {
				files = append(files, name)
			}
		}
	}
	return files
}
