package view

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/ipc"
	"clawrun/internal/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/thread"
)

// builder works on a thread of its own, in what becomes the view's namespace.
type builder struct {
	*View
	task Task
	// own is the view's root, a tmpfs with its directories, links and files. It is
	// also the top layer of each overlay, above the whiteouts in gone.
	own, gone string
}

func (b *builder) build() (err error) {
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
	if err := b.fillOwn(); err != nil {
		return err
	}
	// All are made before any is attached, which would cover the layers of the rest.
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
	context, err := unix.Fspick(mount, "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
	if err == nil {
		b.overlays = append(b.overlays, overlay{context, next.Kind == shown})
	}
	return err
}

func (b *builder) fillOwn() error {
	dirs := slices.Sorted(maps.Keys(b.plan.Dirs))
	var err error
	for _, dir := range dirs[1:] {
		err = errors.Join(err, os.Mkdir(b.own+dir, 0o700))
	}
	for _, next := range b.plan.Pieces {
		if next.Type != unix.S_IFDIR {
			err = errors.Join(err, os.WriteFile(b.own+next.Path, nil, 0o400))
		}
	}
	for name, content := range b.plan.Files {
		err = errors.Join(err, os.WriteFile(b.own+name, []byte(content.Content), 0o600), unix.Chmod(b.own+name, content.Mode))
	}
	for name, target := range b.plan.Links {
		err = errors.Join(err, os.Symlink(target, b.own+name))
	}
	for _, dir := range dirs {
		err = errors.Join(err, imitate(b.own+dir, dir))
	}
	return err
}

// imitate makes a directory look like the host's, since an overlay shows the top layer's attributes.
func imitate(dir, hosts string) error {
	var stat unix.Stat_t
	if unix.Lstat(hosts, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return unix.Chmod(dir, 0o755)
	}
	_ = unix.Chown(dir, int(stat.Uid), int(stat.Gid)) // an ordinary user has one ID to give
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
			log.Printf("commands do not see %s: %v", next.Path, err)
		}
	}
	if err := unix.Setns(b.task.Mounts, unix.CLONE_NEWNS); err != nil {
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
		return mounts.Clone(next.Source, next.Type, mounts.Inert|unix.MOUNT_ATTR_RDONLY)
	case shared:
		return mounts.Clone(next.Source, next.Type, mounts.Inert)
	case masked:
		return mounts.Clone(b.own+next.Path, next.Type, mounts.Inert|unix.MOUNT_ATTR_RDONLY)
	}
	layers := mounts.Overlay{Lowers: []string{b.own + next.Path}}
	if len(next.Gone) > 0 {
		layers.Lowers = append(layers.Lowers, b.gone+"/"+name+next.Path)
		if err := writeWhiteouts(b.gone+"/"+name, next.Gone); err != nil {
			return -1, err
		}
	}
	if next.Source != "" {
		layers.Lowers = append(layers.Lowers, next.Source)
	}
	if next.Kind != shown {
		layers.Upper, layers.Work = fmt.Sprintf("%s/%.8x", b.task.Caches, sha256.Sum256([]byte(next.Path))), b.dir+"/work"+name
		// An upper cannot lie on an overlay, as in Docker. Such caches last as long as the view.
		if state := new(unix.Statfs_t); unix.Statfs(b.dir, state) == nil && state.Type == unix.OVERLAYFS_SUPER_MAGIC {
			layers.Upper, layers.Work = b.gone+"/upper"+name, b.gone+"/work"+name
		}
		if err := errors.Join(os.MkdirAll(layers.Upper, 0o755), os.Mkdir(layers.Work, 0o700)); err != nil {
			return -1, err
		}
	}
	// The kernel makes these with mode 0, which would stop the user's own du or rm.
	for _, made := range []string{"/work", "/work/incompat", "/work/incompat/volatile"} {
		if layers.Work != "" {
			defer func() { _ = os.Chmod(layers.Work+made, 0o700) }()
		}
	}
	// Without xino, a directory's inode number would change with each refresh.
	return layers.Create("source=clawrun", "userxattr", "xino=on")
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
