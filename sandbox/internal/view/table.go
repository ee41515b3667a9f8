package view

import (
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// HostMounts follows the host's mount table. It is safe for concurrent use.
type HostMounts struct {
	mu    sync.Mutex
	fd    int
	table *table
}

// WatchHostMounts reads the table. Close the result after use.
func WatchHostMounts() (*HostMounts, error) {
	fd, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &HostMounts{fd: fd}, nil
}

// Close stops watching.
func (h *HostMounts) Close() { _ = unix.Close(h.fd) }

// current returns the same pointer until the mounts change.
func (h *HostMounts) current() (*table, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if changed, _ := unix.Poll([]unix.PollFd{{Fd: int32(h.fd), Events: unix.POLLPRI}}, 0); changed != 0 || h.table == nil {
		h.table = nil
		mounts, err := mountinfo.GetMounts(nil)
		if err != nil {
			return nil, err
		}
		h.table = &table{mounts}
	}
	return h.table, nil
}

// NoneInside reports whether it is certain that nothing is mounted below any of the directories.
func (h *HostMounts) NoneInside(dirs []string) bool {
	mounts, err := h.current()
	return err == nil && !slices.ContainsFunc(dirs, func(dir string) bool { return len(mounts.below(dir)) > 0 })
}

type table struct{ mounts []*mountinfo.Info }

// holding returns the mount that a path lies on.
func (t *table) holding(absolute string) *mountinfo.Info {
	found := &mountinfo.Info{Root: "/"}
	for _, mount := range t.mounts {
		if len(mount.Mountpoint) >= len(found.Mountpoint) && safefs.Within(absolute, mount.Mountpoint) {
			found = mount
		}
	}
	return found
}

func (t *table) has(id int) bool {
	return slices.ContainsFunc(t.mounts, func(mount *mountinfo.Info) bool { return mount.ID == id })
}

func (t *table) below(dir string) []string {
	var points []string
	for _, mount := range t.mounts {
		if mount.Mountpoint != dir && safefs.Within(mount.Mountpoint, dir) {
			points = append(points, mount.Mountpoint)
		}
	}
	return points
}

// aliases returns the other paths at which bind mounts show a path, or a part of it.
func (t *table) aliases(absolute string) []string {
	own := t.holding(absolute)
	inFilesystem := path.Join(own.Root, strings.TrimPrefix(absolute, own.Mountpoint))
	var others []string
	for _, mount := range t.mounts {
		switch {
		case mount == own || mount.Major != own.Major || mount.Minor != own.Minor:
		case safefs.Within(inFilesystem, mount.Root):
			if alias := path.Join(mount.Mountpoint, strings.TrimPrefix(inFilesystem, mount.Root)); t.holding(alias) == mount {
				others = append(others, alias)
			}
		case safefs.Within(mount.Root, inFilesystem):
			others = append(others, mount.Mountpoint)
		}
	}
	return others
}

var (
	// No socket or FIFO can be made on these, so a bind is as safe as an overlay.
	socketless = []string{"sysfs", "squashfs", "erofs", "iso9660", "udf", "vfat", "exfat", "msdos", "fuse.snapfuse"}
	// These hold no files, and some lead to the host's processes.
	fileless = []string{"autofs", "proc", "nsfs", "devtmpfs", "devpts", "mqueue", "binfmt_misc", "rpc_pipefs", "cgroup", "cgroup2", "fuse.portal"}
	remote   = []string{"nfs", "cifs", "smb", "fuse", "9p", "ceph", "afs"}
)

// usable reports whether a mount can be shown. One whose server does not answer
// would hang every command.
func usable(mount *mountinfo.Info) bool {
	if slices.Contains(fileless, mount.FSType) {
		return false
	}
	if !slices.ContainsFunc(remote, func(kind string) bool { return strings.HasPrefix(mount.FSType, kind) }) {
		return true
	}
	answered := make(chan error, 1)
	go func() { answered <- unix.Statfs(mount.Mountpoint, new(unix.Statfs_t)) }()
	select {
	case err := <-answered:
		return err == nil
	case <-time.After(2 * time.Second):
		return false
	}
}
