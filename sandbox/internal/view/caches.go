package view

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shadow"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/upper"
)

// An overlay that no view holds is being unmounted, and waiting for that is quicker than forking its upper.
const unmountPatience = 2 * time.Second

// caches gives each lasting upper to one overlay at a time: the kernel leaves the
// behaviour of two undefined. Views that would build the same overlay share it, and
// for one that differs the upper is forked.
type caches struct {
	dir      string
	unmounts *mounts.Watcher

	mu     sync.Mutex // This is held while a view is built.
	byPath map[string]*cacheLayer
}

// cacheLayer is the overlays that have been mounted for one cache.
type cacheLayer struct {
	// These fields describe the newest overlay.
	content   content
	holders   map[*View]int // This holds the descriptor of each view's mount.
	unmounted <-chan struct{}
	// Each earlier overlay uses a fork of the upper, and is keyed by the fork's ID.
	forks map[string]<-chan struct{}

	tracker *shadow.Tracker
	synced  time.Time
}

// content is all that one overlay of a view is made from.
type content struct {
	piece   piece
	dirs    map[string]uint32
	links   map[string]string
	files   map[string]file
	anchors []string // Other pieces are mounted at these paths.
}

func (p plan) contentOf(next piece) content {
	c := content{piece: next, dirs: below(p.Dirs, next.Path), links: below(p.Links, next.Path), files: below(p.Files, next.Path)}
	for _, other := range p.Pieces {
		if other.Path != next.Path && safefs.Within(other.Path, next.Path) {
			c.anchors = append(c.anchors, other.Path)
		}
	}
	return c
}

func below[V any](entries map[string]V, dir string) map[string]V {
	found := map[string]V{}
	for name, value := range entries {
		if name != dir && safefs.Within(name, dir) {
			found[name] = value
		}
	}
	return found
}

// plain reports whether the overlay neither adds to its source nor hides any of it.
func (c content) plain() bool {
	return len(c.piece.Gone)+len(c.dirs)+len(c.links)+len(c.files)+len(c.anchors) == 0
}

// mount returns a detached mount of a cache for a view, on whose builder's thread it runs.
func (c *caches) mount(v *View, next piece, create func(upper.Dir) (int, error)) (int, error) {
	layer := c.byPath[next.Path]
	if layer == nil {
		layer = &cacheLayer{forks: map[string]<-chan struct{}{}}
		c.byPath[next.Path] = layer
	}
	wanted := v.plan.contentOf(next)
	mount, err := layer.share(v, wanted)
	if err == nil && mount < 0 {
		dir := upper.Dir(upperOf(c.dir, next.Path))
		if err = layer.vacate(dir, v.dir); err == nil {
			layer.beforeMount(dir, next)
			mount, err = create(dir)
		}
		if err == nil {
			layer.content, layer.holders = wanted, map[*View]int{}
			layer.unmounted, err = c.unmounts.Watch([]int{mount})
		}
	}
	if err != nil {
		return mount, err
	}
	held, err := unix.FcntlInt(uintptr(mount), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		layer.holders[v] = held
	}
	return mount, err
}

// share returns another mount of the newest overlay, or -1 if that will not do.
func (l *cacheLayer) share(v *View, wanted content) (int, error) {
	if !reflect.DeepEqual(wanted, l.content) {
		return -1, nil
	}
	for holder, mount := range l.holders {
		// A mount can be copied only from within its namespace.
		if err := unix.Setns(holder.Namespace, unix.CLONE_NEWNS); err != nil {
			return -1, err
		}
		clone, cloneErr := unix.OpenTree(mount, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
		// It has been detached if the host has removed its mount point.
		if err := unix.Setns(v.Namespace, unix.CLONE_NEWNS); err != nil || cloneErr == nil {
			return clone, err
		}
	}
	return -1, nil
}

// vacate leaves an upper that no overlay uses, with the writes of all that have ended.
func (l *cacheLayer) vacate(dir upper.Dir, aside string) error {
	if l.unmounted != nil && len(l.holders) == 0 {
		select {
		case <-l.unmounted:
		case <-time.After(unmountPatience):
		}
	}
	if isMounted(l.unmounted) {
		id, err := dir.Fork()
		if id != "" {
			l.forks[id], l.unmounted = l.unmounted, nil
		}
		if err != nil {
			return fmt.Errorf("a running command has that cache, which could not be copied: %w", err)
		}
	}
	l.retire()
	maps.DeleteFunc(l.forks, func(_ string, unmounted <-chan struct{}) bool { return !isMounted(unmounted) })
	if err := dir.Merge(func(id string) bool { return l.forks[id] != nil }); err != nil {
		slog.Warn("writes to a cache wait for the next view", "upper", dir, "error", err)
	}
	dir.SetWorkAside(aside)
	return dir.Prepare()
}

// retire keeps the newest overlay from being shared again. Its views' namespaces still hold it.
func (l *cacheLayer) retire() {
	for _, mount := range l.holders {
		_ = unix.Close(mount)
	}
	l.holders, l.unmounted = nil, nil
}

func isMounted(unmounted <-chan struct{}) bool {
	select {
	case <-unmounted:
		return false
	default:
		return unmounted != nil
	}
}

// mergeIsDue reports whether building a view again would take in the writes of a fork.
func (c *caches) mergeIsDue(v *View) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, layer := range c.byPath {
		for _, unmounted := range layer.forks {
			if _, holds := layer.holders[v]; holds && len(layer.holders) == 1 && !isMounted(unmounted) {
				return true
			}
		}
	}
	return false
}

// release ends a view's hold on the overlays.
func (c *caches) release(v *View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, layer := range c.byPath {
		if mount, holds := layer.holders[v]; holds {
			_ = unix.Close(mount)
			delete(layer.holders, v)
		}
	}
}
