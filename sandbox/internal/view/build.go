package view

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/internal/upper"
)

// builder works on a thread of its own, in what becomes the view's namespace.
type builder struct {
	*View
	task  Task
	empty string
	// own is the view's root, a tmpfs with its directories, links and files. It is
	// also the top layer of each overlay, above the whiteouts in gone.
	own, gone string
}

func (b *builder) build() (err error) {
	b.caches.mu.Lock()
	defer b.caches.mu.Unlock()
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if b.Namespace, err = thread.Namespace("mnt"); err != nil {
		return err
	}
	b.own, b.gone = b.dir+"/own", b.dir+"/gone"
	for _, dir := range []string{b.own, b.gone} {
		if err := errors.Join(os.MkdirAll(dir, 0o700), unix.Mount("clawrun", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")); err != nil {
			return err
		}
	}
	if err := b.plan.writeOwn(b.own, "/"); err != nil {
		return err
	}
	if err := b.fillMirrors(); err != nil {
		return err
	}
	// All mounts are made before any is attached, since attaching one could cover the layers of another.
	made := slices.Repeat([]int{-1}, len(b.plan.Pieces))
	defer func() { ipc.CloseAll(made) }()
	if err := b.makeMounts(made); err != nil {
		return err
	}
	if err := errors.Join(unix.Chdir(b.own), unix.PivotRoot(".", ".")); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	if err := errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"), mounts.MakeReadOnly("/", 0)); err != nil {
		return err
	}
	for i, next := range b.plan.Pieces {
		if made[i] >= 0 {
			if err := b.attach(made[i], next); err != nil {
				return fmt.Errorf("mount on %s: %w", next.Path, err)
			}
		}
	}
	return nil
}

func (b *builder) attach(mount int, next piece) error {
	if err := mounts.Attach(mount, next.Path); err != nil || next.Kind != shown && next.Kind != cache && next.Kind != private {
		return err
	}
	picked, err := pickOverlay(mount, next.Path, next.Kind == shown)
	if err == nil {
		b.overlays = append(b.overlays, picked)
	}
	return err
}

// writeOwn makes the plan's own directories, links and files at own: those that lie in top, or on the way there.
func (p *plan) writeOwn(own, top string) error {
	dirs := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Dirs)), func(dir string) bool { return !safefs.Within(dir, top) && !safefs.Within(top, dir) })
	var err error
	for _, dir := range dirs[1:] {
		err = errors.Join(err, os.Mkdir(own+dir, 0o700))
	}
	for _, next := range p.Pieces {
		if next.Type != unix.S_IFDIR && safefs.Within(next.Path, top) {
			err = errors.Join(err, os.WriteFile(own+next.Path, nil, 0o400))
		}
	}
	for name, content := range below(p.Files, top) {
		err = errors.Join(err, os.WriteFile(own+name, []byte(content.Content), 0o600), unix.Chmod(own+name, content.Mode))
	}
	for name, target := range below(p.Links, top) {
		err = errors.Join(err, os.Symlink(target, own+name))
	}
	for _, dir := range dirs {
		err = errors.Join(err, imitate(own+dir, dir))
	}
	return err
}

func (b *builder) fillMirrors() error {
	if len(b.plan.Mirrored) == 0 {
		return nil
	}
	mount, err := mounts.Clone(b.own, unix.S_IFDIR, mounts.Inert)
	if err != nil {
		return err
	}
	b.mirrors = os.NewFile(uintptr(mount), b.own)
	for _, name := range b.plan.Mirrored {
		err = errors.Join(err, b.mirror(name))
	}
	return err
}

// imitate makes a directory look like the host's, since an overlay shows the top layer's attributes.
func imitate(dir, hosts string) error {
	var stat unix.Stat_t
	if unix.Lstat(hosts, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return unix.Chmod(dir, 0o755)
	}
	_ = unix.Chown(dir, int(stat.Uid), int(stat.Gid)) // This fails for an ordinary user, whose namespace maps only one ID.
	return errors.Join(unix.Chmod(dir, stat.Mode&^unix.S_IFMT), unix.UtimesNano(dir, []unix.Timespec{stat.Atim, stat.Mtim}))
}

func (b *builder) makeMounts(made []int) (err error) {
	for i, next := range b.plan.Pieces {
		if next.Kind == ofTask {
			continue
		}
		// What cannot be shown stays empty, unless commands cannot do without it.
		if made[i], err = b.makeMount(strconv.Itoa(i), next); err != nil && next.Kind != shown && next.Kind != bound ||
			err != nil && slices.ContainsFunc(b.essential, func(dir string) bool { return safefs.Within(dir, next.Path) }) {
			return fmt.Errorf("cannot mount an overlay on %s (%w); %s", next.Path, err, OverlayRemedy)
		} else if err != nil && !errors.Is(err, unix.EACCES) && !safefs.IsMissing(err) {
			slog.Warn("commands do not see a path", "path", next.Path, "error", err)
		}
	}
	tasks, err := b.task.Mounts()
	if err != nil {
		return err
	}
	if err := unix.Setns(tasks, unix.CLONE_NEWNS); err != nil {
		return err
	}
	for i, next := range b.plan.Pieces {
		if next.Kind == ofTask {
			if made[i], err = mounts.Clone(next.Source, next.Type, 0); err != nil {
				return err
			}
		}
	}
	return unix.Setns(b.Namespace, unix.CLONE_NEWNS)
}

func (b *builder) makeMount(name string, next piece) (int, error) {
	switch next.Kind {
	case bound:
		return mounts.Clone(next.Source, next.Type, boundAttributes(next.Type))
	case shared:
		return mounts.Clone(next.Source, next.Type, mounts.Inert)
	case masked:
		return mounts.Clone(b.own+next.Path, next.Type, mounts.Inert|unix.MOUNT_ATTR_RDONLY)
	}
	if next.Kind == shown {
		return b.makeOverlay(name, next, "", "")
	}
	// An upper cannot lie on an overlay, such as Docker's root, so there a cache lasts only as long as the view.
	if state := new(unix.Statfs_t); unix.Statfs(b.dir, state) == nil && state.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return b.makePassing(name, next, b.gone)
	} else if b.task.Disposable {
		return b.makePassing(name, next, b.dir)
	}
	return b.caches.mount(b.View, next, func(dir upper.Dir) (int, error) { return b.makeOverlay(name, next, string(dir), dir.Work()) })
}

// makePassing returns an overlay on a cache whose upper lies in dir, and so ends with the view.
func (b *builder) makePassing(name string, next piece, dir string) (int, error) {
	passing := upper.Dir(dir + "/upper" + name)
	if err := passing.Prepare(); err != nil {
		return -1, err
	}
	return b.makeOverlay(name, next, string(passing), passing.Work())
}

// lastingLower returns the lasting upper of a cache, which a disposable task has as a lower layer, or "".
// The kernel refuses a lower layer that lies inside another.
func (b *builder) lastingLower(next piece) string {
	lasting := upperOf(b.task.Caches, next.Path)
	if !b.task.Disposable || next.Kind == shown || safefs.FileType(lasting) != unix.S_IFDIR || next.Source != "" && safefs.Within(lasting, next.Source) {
		return ""
	}
	return lasting
}

func (b *builder) makeOverlay(name string, next piece, upperDir, workDir string) (int, error) {
	layers, options := mounts.Overlay{Upper: upperDir, Work: workDir}, []string{"source=clawrun", "userxattr"}
	lasting := b.lastingLower(next)
	// Layers on several filesystems need xino, or a directory's inode number would change with each
	// refresh. The kernel logs a line for each such mount, so the tmpfs is left out where it adds nothing.
	if lasting == "" && b.plan.contentOf(next).plain() && !safefs.Within(b.empty, next.Path) && onOneFilesystem(next.Source, b.empty, upperDir) {
		layers.Lowers = []string{cmp.Or(next.Source, b.empty)}
		if upperDir == "" {
			layers.Lowers = append(layers.Lowers, b.empty)
		}
	} else {
		layers.Lowers, options = []string{b.own + next.Path}, append(options, "xino=on")
		if len(next.Gone) > 0 {
			layers.Lowers = append(layers.Lowers, b.gone+"/"+name+next.Path)
			if err := writeWhiteouts(b.gone+"/"+name, next.Gone); err != nil {
				return -1, err
			}
		}
		if lasting != "" {
			layers.Lowers = append(layers.Lowers, lasting)
		}
		if next.Source != "" {
			layers.Lowers = append(layers.Lowers, next.Source)
		}
	}
	if workDir != "" {
		defer mounts.OpenWork(workDir)
	}
	return layers.Create(options...)
}

// onOneFilesystem ignores empty paths.
func onOneFilesystem(paths ...string) bool {
	devices := map[uint64]bool{}
	for _, name := range slices.DeleteFunc(paths, func(name string) bool { return name == "" }) {
		var stat unix.Stat_t
		if unix.Lstat(name, &stat) != nil {
			return false
		}
		devices[stat.Dev] = true
	}
	return len(devices) == 1
}

func writeWhiteouts(layer string, paths []string) error {
	parents := map[string]bool{}
	for _, hidden := range paths {
		if parent := path.Dir(hidden); !parents[parent] {
			if err := os.MkdirAll(layer+parent, 0o700); err != nil {
				return err
			}
			for ; parent != "/"; parent = path.Dir(parent) {
				parents[parent] = true
			}
		}
		if err := unix.Mknod(layer+hidden, unix.S_IFCHR, 0); err != nil && !errors.Is(err, unix.ENAMETOOLONG) {
			return fmt.Errorf("hide %s: %w", hidden, err)
		}
	}
	for parent := range parents {
		if err := imitate(layer+parent, parent); err != nil {
			return err
		}
	}
	return nil
}
