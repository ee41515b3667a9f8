package sandbox

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/protocol"
)

// mountsBelow is the host's mounts inside the roots.
type mountsBelow struct {
	dirs, files []string
	// obstacle says why they cannot be given to a live command either.
	obstacle error
}

// MountsBelow returns the directories that are mounts or subvolumes inside the roots. No
// overlay can cover a root that has one, and for a live command each is a root of its own.
func (s *Lease) MountsBelow() (dirs []string, some bool) {
	return s.below.dirs, len(s.below.dirs)+len(s.below.files) > 0 || s.below.obstacle != nil
}

// CanGoLive returns why no command of this lease's can be live, or nil.
func (s *Lease) CanGoLive() error {
	for _, root := range s.spec.Files.Roots {
		if root == "/" || slices.Contains(protocol.ScratchDirs, root) {
			return fmt.Errorf("%s holds the sockets of the whole machine; name a directory further down with --workspace", root)
		}
	}
	return s.below.obstacle
}

func findMountsBelow(roots []string, caller int) (below mountsBelow, err error) {
	if err = below.addMounts(roots, caller); err == nil {
		err = below.addSubvolumes(roots)
	}
	return below, err
}

func (b *mountsBelow) addMounts(roots []string, caller int) error {
	callers, err := mountsIn(roots, strconv.Itoa(caller))
	if err != nil {
		// hidepid hides the caller, which most likely has this process's mounts.
		callers, err = mountsIn(roots, "self")
	}
	if err != nil || len(callers) == 0 {
		return err
	}
	own, err := mountsIn(roots, "self")
	for point, mount := range callers {
		switch known := own[point]; {
		case known == nil || known.Major != mount.Major || known.Minor != mount.Minor:
			b.obstacle = fmt.Errorf("%s is a mount inside the workspace that the running clawrund does not see; run `clawrun stop`, and try again", point)
		case slices.Contains([]string{"proc", "sysfs", "devtmpfs", "devpts", "nsfs", "autofs"}, mount.FSType), strings.HasPrefix(mount.FSType, "cgroup"):
			b.obstacle = fmt.Errorf("%s is a mount of the kernel's inside the workspace; unmount it, or name a directory without it with --workspace", point)
		case safefs.FileType(point) == unix.S_IFDIR:
			b.dirs = append(b.dirs, point)
		default:
			b.files = append(b.files, point)
		}
	}
	return err
}

// addSubvolumes counts a Btrfs subvolume as a mount: it has its own inode numbers,
// which an overlay would confuse, and nothing can be renamed across its edge.
func (b *mountsBelow) addSubvolumes(roots []string) error {
	for _, root := range slices.Concat(roots, b.dirs) {
		found, err := safefs.Subvolumes(root)
		if err != nil {
			return err
		}
		b.dirs = append(b.dirs, found...)
	}
	slices.Sort(b.dirs)
	b.dirs = slices.Compact(b.dirs)
	return nil
}
