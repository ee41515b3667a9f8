// Package devices knows the host's devices: which make up a GPU, which can be granted, and which lead out of the sandbox.
package devices

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Machine says where a machine's devices are.
type Machine struct{ Dev, Sys, Proc string }

// Host is the machine that this program runs on.
var Host = Machine{Dev: "/dev", Sys: "/sys", Proc: "/proc"}

var (
	// Every command has these.
	standard = []string{"null", "zero", "full", "random", "urandom", "tty", "ptmx"}
	// A task has its own of these, and the host's cannot be put there.
	ofTask = []string{"pts", "shm", "mqueue"}
)

func (m Machine) inDev(names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = path.Join(m.Dev, name)
	}
	return paths
}

func resolve(name string) string { return safefs.Resolve(name, safefs.FileType).Path }

func isDevice(name string) bool {
	fileType := safefs.FileType(name)
	return fileType == unix.S_IFCHR || fileType == unix.S_IFBLK
}

// staysInDev reports whether a path and all its symlinks lie in the part of /dev that no command can change.
func (m Machine) staysInDev(way safefs.Resolution) bool {
	return !slices.ContainsFunc(append([]string{way.Path}, way.Links...), func(step string) bool {
		return !safefs.Within(step, m.Dev) || safefs.WithinAny(step, m.inDev(ofTask))
	})
}

// NeedsGrant reports whether a path leads to devices that commands have only by a grant.
func (m Machine) NeedsGrant(way safefs.Resolution) bool {
	return way.Missing == "" && way.Path != m.Dev && m.staysInDev(way) && !slices.Contains(m.inDev(standard), way.Path) && len(m.nodes(way.Path)) > 0
}

// Passes reports whether granted paths or patterns pass a device, or one in a directory.
func (m Machine) Passes(granted []string, name string) bool {
	return slices.ContainsFunc(m.nodes(granted...), func(node string) bool { return safefs.Within(node, name) })
}

// nodes returns the devices that paths or patterns stand for now, without symlinks. A directory stands for all below it.
func (m Machine) nodes(patterns ...string) []string {
	var found []string
	for _, pattern := range patterns {
		names := []string{pattern}
		if safefs.FileType(pattern) == 0 {
			names, _ = filepath.Glob(pattern)
		}
		for _, name := range names {
			_ = filepath.WalkDir(resolve(name), func(entry string, _ fs.DirEntry, _ error) error { // What cannot be listed has no devices to give.
				if way := safefs.Resolve(entry, safefs.FileType); isDevice(way.Path) && m.staysInDev(way) {
					found = append(found, way.Path)
				}
				return nil
			})
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
