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
				if node := resolve(entry); isDevice(node) && safefs.Within(node, m.Dev) && !safefs.WithinAny(node, m.inDev(ofTask)) {
					found = append(found, node)
				}
				return nil
			})
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
