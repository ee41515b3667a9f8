// Package shadow keeps a private tree, which an overlay lays over a directory of the host, from hiding what it should not.
package shadow

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

const opaqueMark = "user.overlay.opaque"

// Forget lets the host's entry show at a path, which is relative to the private tree. It removes what the tree
// has there, and the removal of any directory above.
func Forget(tree, unsafePath string) error {
	dir, err := safefs.Open(tree)
	if err == nil {
		defer dir.Close()
		err = forget(dir, strings.Split(unsafePath, "/"))
	}
	if safefs.IsMissing(err) {
		return nil
	}
	return err
}

func forget(dir *safefs.Dir, steps []string) error {
	if stat, err := dir.Stat(steps[0]); err != nil {
		return err
	} else if len(steps) == 1 || !isDir(&stat) {
		return dir.RemoveAll(steps[0])
	}
	below, err := dir.OpenDir(steps[0])
	if err != nil {
		return err
	}
	defer below.Close()
	if err := clearOpaque(below); err != nil {
		return err
	}
	return forget(below, steps[1:])
}

func clearOpaque(dir *safefs.Dir) error {
	if err := unix.Removexattr(dir.ProcPath(), opaqueMark); !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	return nil
}

func isDir(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }
