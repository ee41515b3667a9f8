package livemode

import (
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// An overlay's copy is worth avoiding from this many bytes, or this many entries of a directory.
const (
	largeSize  = 16 << 20
	largeCount = 256
)

// IsLarge reports whether an overlay would have much to copy or read for the steps, which the real files do not need.
func IsLarge(steps []Step) bool {
	var size, count int64
	for _, step := range steps {
		name := step.Path
		if step.From != "" {
			name = step.From
		}
		stat, err := safefs.Lstat(name)
		switch fileType := stat.Mode & unix.S_IFMT; {
		case err != nil:
		case fileType == unix.S_IFREG && stat.Nlink > 1 && step.Act != Move:
			return false // Its other names may lie outside, and then only a copy can be changed.
		case fileType == unix.S_IFREG && (stat.Size >= largeSize || step.Act == Move):
			size += stat.Size
		case fileType == unix.S_IFDIR && step.Act == Move:
			Walk(name, func(_ string, entry fs.DirEntry) bool {
				if info, err := entry.Info(); err == nil {
					size += info.Size()
				}
				count++
				return size < largeSize && count < largeCount
			})
		}
	}
	return size >= largeSize || count >= largeCount
}

// Walk visits all below a directory, by paths that start with a slash, and leaves access times alone.
// It reports false if visit does, or if something cannot be listed.
func Walk(dir string, visit func(below string, entry fs.DirEntry) bool) bool {
	return walk(dir, "", visit)
}

func walk(top, below string, visit func(string, fs.DirEntry) bool) bool {
	dir, err := os.OpenFile(top+below, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_NOATIME, 0)
	if err != nil {
		return false
	}
	entries, err := dir.ReadDir(-1)
	_ = dir.Close() // Nothing was written.
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := below + "/" + entry.Name()
		return !visit(name, entry) || entry.IsDir() && !walk(top, name, visit)
	})
}
