package taskinit

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
	"clawrun/sandbox/internal/protocol"
)

const locked = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// finishView makes the mounts that runc cannot: those whose place lies in a
// scratch directory, where an earlier command may have left a symlink, and those
// that must wait until init has opened what they cover.
func (t *task) finishView() (err error) {
	if t.Workspace != "" {
		if t.layers, err = safefs.Open(protocol.Layers); err != nil {
			return err
		}
		if t.lower, err = safefs.Open(protocol.Workspace); err != nil {
			return err
		}
	}
	if t.Home != "" {
		if err := reclaim(t.Home); err != nil {
			return err
		}
		if err := mountAt(t.Home, protocol.Home, "", unix.MS_BIND|unix.MS_REC); err != nil {
			return err
		}
	}
	for _, dir := range append(t.Hidden, protocol.Private) {
		if err := mountAt(dir, "tmpfs", "tmpfs", locked); err != nil && !safefs.IsMissing(err) {
			return err
		}
	}
	if t.GuardProc {
		if err := guardProc(); err != nil {
			return err
		}
	}
	if err := os.Mkdir(protocol.Token, 0o755); err != nil {
		return err
	}
	return makeReadOnly(protocol.Root, 0)
}

func mountAt(dir, source, filesystem string, flags uintptr) error {
	target, err := safefs.Open(dir)
	if err != nil {
		return err
	}
	defer target.Close()
	if err := unix.Mount(source, target.ProcPath(), filesystem, flags, ""); err != nil {
		return fmt.Errorf("mount on %s: %w", dir, err)
	}
	return nil
}

func makeReadOnly(mountPoint string, flags uint) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, mountPoint, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("make %s read-only: %w", mountPoint, err)
	}
	return nil
}

// guardProc makes all of /proc that is not a process read-only. Uid 0 needs no
// capability to write the kernel's settings there, or to change the mode of any
// entry for the whole machine.
func guardProc() error {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err == nil || entry.Type() == fs.ModeSymlink {
			continue
		}
		name := "/proc/" + entry.Name()
		if err := unix.Mount(name, name, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return fmt.Errorf("bind %s: %w", name, err)
		}
		if err := makeReadOnly(name, unix.AT_RECURSIVE); err != nil {
			return err
		}
	}
	return nil
}

// provide makes a directory that the task's own scratch directory lacks. It
// does nothing for any other path.
func provide(dir string) error {
	scratch := protocol.ScratchDirOf(dir)
	if scratch == "" {
		return nil
	}
	if present, err := safefs.Open(dir); err == nil {
		present.Close()
		return nil
	}
	root, err := safefs.Open(scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	made, err := root.MkdirAll(strings.TrimPrefix(dir, scratch+"/"))
	if err == nil {
		made.Close()
	}
	return err
}

// reclaim is provide for a mount point: a file or symlink in its way is removed.
func reclaim(dir string) error {
	if err := provide(dir); !safefs.IsMissing(err) {
		return err
	}
	if err := reclaim(path.Dir(dir)); err != nil {
		return err
	}
	parent, err := safefs.Open(path.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	if stat, err := parent.Stat(path.Base(dir)); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if err := parent.RemoveAll(path.Base(dir)); err != nil {
			return err
		}
	}
	return provide(dir)
}
