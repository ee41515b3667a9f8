package view

import (
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
)

// These make up the task's /dev.
var (
	taskDevDirs  = []string{"/dev/pts", "/dev/shm", "/dev/mqueue"}
	taskDevices  = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	taskDevLinks = map[string]string{
		"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
		"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
	}
)

func isDevice(fileType uint32) bool { return fileType == unix.S_IFCHR || fileType == unix.S_IFBLK }

// ofHostsDev reports whether a path lies in /dev, where only the host's kernel and administrator make entries, and the task has none.
func ofHostsDev(absolute string) bool {
	return safefs.Within(path.Dir(absolute), "/dev") && !safefs.WithinAny(absolute, taskDevDirs) &&
		!slices.Contains(taskDevices, absolute) && taskDevLinks[absolute] == ""
}

// addDevices binds the granted devices. The task's /dev is read-only and shared by all its views, so
// a view that adds to it gets a /dev of its own, and takes each of the task's entries singly.
func (p *planner) addDevices() {
	for _, pattern := range p.files.Devices {
		for _, name := range p.expand(pattern) {
			p.addDevice(name)
		}
	}
	if !slices.ContainsFunc(p.Pieces, func(next piece) bool { return ofHostsDev(next.Path) }) {
		return
	}
	p.Pieces = slices.DeleteFunc(p.Pieces, func(next piece) bool { return next.Path == "/dev" })
	for _, dir := range taskDevDirs {
		p.add(piece{Kind: ofTask, Path: dir, Source: dir, Type: unix.S_IFDIR})
	}
	for _, name := range taskDevices {
		p.add(piece{Kind: ofTask, Path: name, Source: name, Type: unix.S_IFCHR})
	}
	for name, target := range taskDevLinks {
		p.Links[name] = target
	}
}

// addDevice adds a device, or all below a directory, with the symlinks that lead there.
func (p *planner) addDevice(name string) {
	found := p.resolve(name)
	if slices.ContainsFunc(append(found.Links, found.Path), func(step string) bool { return !ofHostsDev(step) }) {
		return
	}
	switch fileType := p.fileType(found.Path); {
	case isDevice(fileType):
		p.add(piece{Kind: bound, Path: found.Path, Source: found.Path, Type: fileType})
	case fileType == unix.S_IFDIR:
		p.addDir(found.Path)
		for _, entry := range p.list(found.Path) {
			// A symlink to a directory is not followed, since it could form a loop.
			if below := path.Join(found.Path, entry.Name()); entry.IsDir() || isDevice(p.fileType(p.resolve(below).Path)) {
				p.addDevice(below)
			}
		}
	default:
		return
	}
	for _, link := range found.Links {
		if target, err := os.Readlink(link); err == nil {
			p.addDir(path.Dir(link))
			p.Links[link] = target
		}
	}
}

// boundAttributes returns the attributes of a read-only bind mount. A device can still be written through one, but its owner and mode cannot change.
func boundAttributes(fileType uint32) uint64 {
	if isDevice(fileType) {
		return unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
	}
	return mounts.Inert | unix.MOUNT_ATTR_RDONLY
}
