// Package installs finds what a command has installed into caches and prefixes, whose overlays keep it from the
// user, and copies that into an upper directory from which it can become an operation.
package installs

import (
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/overlayfs"
	"clawrun/sandbox/reach"
)

// Caches reads the uppers of one command's caches. All paths are the command's, absolute and free of symlinks.
type Caches struct {
	Layers []reach.CacheLayer
	// Disposable patterns match by-products of running a program, which are never part of an install.
	Disposable []string
}

// Holding returns the cache that a path lies in.
func (c Caches) Holding(absolute string) (layer reach.CacheLayer, found bool) {
	for _, next := range c.Layers {
		if safefs.Within(absolute, next.Root) {
			layer, found = next, true
		}
	}
	return layer, found
}

// open opens the directory of an upper that has a path. Commands control what is in there, so it follows no symlink.
func (c Caches) open(dir string) (*safefs.Dir, error) {
	layer, found := c.Holding(dir)
	if !found {
		return nil, unix.ENOENT
	}
	// Every command asks, and usually there is nothing, which one call can tell.
	if _, err := safefs.Lstat(layer.Upper + dir[len(layer.Root):]); safefs.IsMissing(err) {
		return nil, err
	}
	upper, err := safefs.Open(layer.Upper)
	if err != nil {
		return nil, err
	}
	defer upper.Close()
	return upper.OpenDir(path.Clean("./" + dir[len(layer.Root):]))
}

// Has reports whether commands have written or removed a path.
func (c Caches) Has(absolute string) bool {
	dir, err := c.open(path.Dir(absolute))
	if err != nil {
		return false
	}
	defer dir.Close()
	_, err = dir.Stat(path.Base(absolute))
	return err == nil
}

// LastChange returns when commands last wrote or removed a file at or below a path.
func (c Caches) LastChange(absolute string) (last time.Time) {
	dir, err := c.open(path.Dir(absolute))
	if err != nil {
		return last
	}
	defer dir.Close()
	var visit func(dir *safefs.Dir, absolute string) error
	visit = func(dir *safefs.Dir, absolute string) error {
		stat, err := dir.Stat(path.Base(absolute))
		if err != nil || c.isDisposable(absolute) {
			return err
		} else if isDir(stat) {
			return overlayfs.Each(dir, path.Base(absolute), func(dir *safefs.Dir, name string) error { return visit(dir, path.Join(absolute, name)) })
		}
		if changed(stat).After(last) {
			last = changed(stat)
		}
		return nil
	}
	_ = visit(dir, absolute) // What cannot be read here cannot be copied either.
	return last
}

func (c Caches) isDisposable(absolute string) bool {
	return safefs.MatchesAnywhere(c.Disposable, absolute)
}

// Glob returns the paths in the uppers that match a pattern.
func (c Caches) Glob(pattern string) (found []string) {
	star := strings.IndexByte(pattern, '*')
	if star < 0 {
		return []string{pattern}
	}
	parent := path.Dir(pattern[:star+1])
	wild, rest, _ := strings.Cut(pattern[len(parent)+1:], "/")
	dir, err := c.open(parent)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Names() // Only a directory that has just been removed cannot be listed.
	for _, name := range names {
		switch {
		case !safefs.Matches(wild, name):
		case rest == "" || strings.Contains(name, "*"):
			found = append(found, path.Join(parent, name, rest))
		default:
			found = append(found, c.Glob(path.Join(parent, name, rest))...)
		}
	}
	return found
}

func isDir(stat unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

func changed(stat unix.Stat_t) time.Time { return time.Unix(stat.Ctim.Unix()) }

// born returns when an entry was made or, if the filesystem does not say, when it was last changed.
func born(dir int, name string) time.Time {
	var stat unix.Statx_t
	_ = unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_CTIME, &stat) // A missing entry counts as old.
	if stat.Mask&unix.STATX_BTIME == 0 {
		stat.Btime = stat.Ctime
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}
