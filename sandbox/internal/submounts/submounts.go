// Package submounts finds the mounts and Btrfs subvolumes inside a command's roots.
package submounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Set is the host's mounts inside the roots.
type Set struct {
	Dirs, Files []string
	// Obstacle says why not even a live command can be given these mounts.
	Obstacle error
}

// Find lists what the process with the PID caller sees mounted inside the roots.
func Find(roots []string, caller int) (below Set, err error) {
	if err = below.addMounts(roots, caller); err == nil {
		err = below.addSubvolumes(roots)
	}
	return below, err
}

// Subvolumes is Find for roots that are known to have no mount inside.
func Subvolumes(roots []string) (below Set, err error) {
	err = below.addSubvolumes(roots)
	return below, err
}

func (b *Set) addMounts(roots []string, caller int) error {
	callers, err := mountsIn(roots, strconv.Itoa(caller))
	if err != nil {
		// hidepid can hide the caller, whose mounts are then most likely the same as this process's.
		callers, err = mountsIn(roots, "self")
	}
	if err != nil || len(callers) == 0 {
		return err
	}
	own, err := mountsIn(roots, "self")
	for point, mount := range callers {
		switch known := own[point]; {
		case known == nil || known.Major != mount.Major || known.Minor != mount.Minor:
			b.Obstacle = fmt.Errorf("%s is a mount inside the workspace that the running clawrund does not see; run `clawrun stop`, and try again", point)
		case slices.Contains([]string{"proc", "sysfs", "devtmpfs", "devpts", "nsfs", "autofs"}, mount.FSType), strings.HasPrefix(mount.FSType, "cgroup"):
			b.Obstacle = fmt.Errorf("%s is a mount of the kernel's inside the workspace; unmount it, or name a directory without it with --workspace", point)
		case safefs.FileType(point) == unix.S_IFDIR:
			b.Dirs = append(b.Dirs, point)
		default:
			b.Files = append(b.Files, point)
		}
	}
	return err
}

// addSubvolumes counts a Btrfs subvolume as a mount: it has its own inode numbers,
// which an overlay would confuse, and nothing can be renamed across its edge.
func (b *Set) addSubvolumes(roots []string) error {
	for _, root := range slices.Concat(roots, b.Dirs) {
		found, err := safefs.Subvolumes(root)
		if err != nil {
			return err
		}
		b.Dirs = append(b.Dirs, found...)
	}
	slices.Sort(b.Dirs)
	b.Dirs = slices.Compact(b.Dirs)
	return nil
}

// mountsIn returns the mounts that a process sees inside the roots, by their paths.
func mountsIn(roots []string, process string) (map[string]*mountinfo.Info, error) {
	table, err := os.Open("/proc/" + process + "/mountinfo")
	if err != nil {
		return nil, err
	}
	found := map[string]*mountinfo.Info{}
	_, err = mountinfo.GetMountsFromReader(table, func(mount *mountinfo.Info) (skip, stop bool) {
		if mount.Mountpoint != "/" && safefs.WithinAny(filepath.Dir(mount.Mountpoint), roots) {
			found[mount.Mountpoint] = mount
		}
		return true, false
	})
	return found, errors.Join(err, table.Close())
}
