// Package view builds what commands see of the host: a mount namespace, which
// each command copies.
//
// The host's directories are read-only overlays. A socket or FIFO seen through an
// overlay leads nowhere, and a whiteout hides a name whatever the host later puts
// there; a bind mount does neither.
package view

import (
	"errors"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/reach"
)

// OverlayRemedy is what to do when an overlay with an upper does not mount.
const OverlayRemedy = "set CLAWRUN_HOME to a directory on ext4, XFS, Btrfs or tmpfs, and check that the kernel has overlayfs"

// Host is what all views have in common.
type Host struct {
	Mounts     *HostMounts
	Unmounts   *mounts.Watcher
	Empty      string   // This directory stays empty. An overlay needs at least two layers.
	Sealed     []string // These paths stay hidden whatever is granted.
	Redact     func(content []byte) []byte
	ResolvConf func(hosts string) string

	caches sync.Map // The key is the directory and not the task, since a task's successor can start before it ends.
}

// Task is what one task's views have in common.
type Task struct {
	// Mounts returns the task's mount namespace, once there is one.
	Mounts func() (int, error)
	Dir    string // This directory is removed with the task.
	Caches string // This directory holds the upper layers that outlast the task.
	// Disposable means that those layers are only read, and that writes to caches end with the view.
	Disposable bool
	// Outdated, if set, is called when the current view or the host's mounts change. It must let go of every copy of them.
	Outdated func()
}

// Keeper holds a task's current view. It is safe for concurrent use.
type Keeper struct {
	host   *Host
	task   Task
	caches *caches

	mu      sync.Mutex
	current *View
	inUse   map[*View]int
	// The current view was planned from these.
	files  reach.Files
	table  *table
	survey *survey

	mounter mounter
}

// View is one built view.
type View struct {
	Namespace int

	plan        plan
	essential   []string
	dir         string
	overlays    []overlay
	caches      *caches
	mirrors     *os.File // This is a writable mount of the view's own root, if a proxy may need one.
	mirroring   sync.Mutex
	looked      bool // Commands have looked up paths since the last refresh.
	listing     sync.Once
	cacheLayers []reach.CacheLayer
	// The keeper's lock guards these.
	idleHomes, busyHomes []*Home
}

type overlay struct {
	context  int // This fsopen context reconfigures the overlay.
	readOnly bool
	path     string
	mu       *sync.Mutex // A refresh takes two calls on the context.
}

func pickOverlay(mount int, path string, readOnly bool) (overlay, error) {
	context, err := unix.Fspick(mount, "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
	return overlay{context, readOnly, path, new(sync.Mutex)}, err
}

// NewKeeper returns a keeper with no view yet.
func NewKeeper(host *Host, task Task) *Keeper {
	shared, _ := host.caches.LoadOrStore(task.Caches, &caches{dir: task.Caches, unmounts: host.Unmounts, byPath: map[string]*cacheLayer{}})
	return &Keeper{host: host, task: task, caches: shared.(*caches), inUse: map[*View]int{}}
}

// Acquire returns a view of the host as it is now. Release it after use.
func (k *Keeper) Acquire(files reach.Files) (*View, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	mounts, err := k.host.Mounts.current()
	if err != nil {
		return nil, err
	}
	if k.current != nil && len(k.inUse) == 0 && k.caches.mergeIsDue(k.current) {
		k.drop()
	}
	if k.current == nil || mounts != k.table || !reflect.DeepEqual(files, k.files) || !k.survey.holds() {
		if err := k.update(mounts, files); err != nil {
			return nil, err
		}
	}
	k.current.looked = k.caches.dropStale(k.current) || k.current.looked
	k.current.refresh()
	k.current.looked = true
	k.inUse[k.current]++
	return k.current, nil
}

func (k *Keeper) update(mounts *table, files reach.Files) error {
	if mounts != k.table {
		k.outdated()
	}
	planned, err := makePlan(k.host, mounts, files)
	if err != nil {
		return err
	}
	if k.current == nil || !reflect.DeepEqual(planned.plan, k.current.plan) {
		if k.current != nil {
			k.caches.dropStale(k.current) // A fork would change the times that this goes by.
		}
		k.drop()
		next := &View{Namespace: -1, plan: planned.plan, caches: k.caches, essential: append(planned.needed, "/usr", "/etc")}
		if next.dir, err = os.MkdirTemp(k.task.Dir, "view"); err != nil {
			return err
		}
		if err := thread.WithOwnMounts((&builder{View: next, task: k.task, empty: k.host.Empty}).build); err != nil {
			next.close()
			return err
		}
		k.current = next
	}
	k.files, k.table, k.survey = files, mounts, planned.survey
	planned.stats = nil
	return nil
}

// Release ends a use of a view.
func (k *Keeper) Release(v *View) {
	k.caches.dropStale(v) // This records what the command's copies hide, while the host still has it.
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.inUse[v]--; k.inUse[v] > 0 {
		return
	}
	if delete(k.inUse, v); v != k.current {
		v.close()
		return
	}
	// With nothing looked up, nothing can go stale, and the next command starts at once.
	v.refresh()
	v.looked = false
}

// IfIdle calls use with the namespace that the next staged command is likely to get, unless some view is in use. None is acquired meanwhile.
func (k *Keeper) IfIdle(use func(namespace int)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.inUse) > 0 || k.current == nil {
		return
	}
	namespace := k.current.Namespace
	if at := slices.IndexFunc(k.current.idleHomes, func(h *Home) bool { return h.spec.Scratch != "" }); at >= 0 {
		namespace = k.current.idleHomes[at].Namespace
	}
	use(namespace)
}

// Tend lets running commands see the host's changes, and lets go of filesystems
// that the host has unmounted. Call it often.
func (k *Keeper) Tend() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for v := range k.inUse {
		v.refresh()
		for _, h := range v.busyHomes {
			h.refresh()
		}
	}
	mounts, err := k.host.Mounts.current()
	if mounts != k.table {
		k.outdated()
	}
	if k.mounter.dropUnless(mounts); err == nil && k.current != nil && mounts != k.table &&
		slices.ContainsFunc(k.current.plan.Pieces, func(p piece) bool { return p.Mount != 0 && !mounts.has(p.Mount) }) {
		k.drop()
	}
}

// Close drops the view. Release all uses first.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.mounter.dropUnless(nil)
	k.drop()
}

func (k *Keeper) outdated() {
	if k.task.Outdated != nil {
		k.task.Outdated()
	}
}

func (k *Keeper) drop() {
	k.outdated()
	if k.current != nil && k.inUse[k.current] == 0 {
		k.current.close()
	}
	k.current = nil
}

// refresh makes the overlays forget their lookups, which they never check again.
// The kernel does that on any reconfiguration, even one that changes nothing.
func (v *View) refresh() {
	if !v.looked {
		return
	}
	for _, o := range v.overlays {
		o.refresh()
	}
}

func (o overlay) refresh() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.readOnly {
		_ = unix.FsconfigSetFlag(o.context, "ro") // The next call reports a failure.
	}
	if err := unix.FsconfigReconfigure(o.context); err != nil && !errors.Is(err, unix.EBUSY) {
		slog.Warn("commands may see an outdated host", "error", err) // This is logged once, since a failed context answers EBUSY from then on.
	}
}

func (v *View) close() {
	for _, h := range v.idleHomes {
		h.close()
	}
	for _, o := range v.overlays {
		_ = unix.Close(o.context)
	}
	if v.mirrors != nil {
		_ = v.mirrors.Close()
	}
	v.caches.release(v)
	_ = unix.Close(v.Namespace)
	if err := safefs.RemoveTree(v.dir); err != nil {
		slog.Warn("cannot remove a view", "error", err)
	}
}

// Masks returns what must not show through the overlay on a root.
func (v *View) Masks(root string) Masks { return v.plan.Masks[root] }

// Withheld returns the paths that are absent, and the files that had secrets taken out.
func (v *View) Withheld() (hidden, redacted []string) { return v.plan.Hidden, v.plan.Redacted }

// HasSocket reports whether the host's socket at a path without symlinks is granted.
func (v *View) HasSocket(absolute string) bool {
	return slices.ContainsFunc(v.plan.Pieces, func(p piece) bool { return p.Type == unix.S_IFSOCK && p.Source == absolute })
}
