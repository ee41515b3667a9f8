// Package layerdir describes the directories that hold private layers: whose each is, when it was used, and its size.
// It needs no daemon. A directory's time of modification is its last use.
package layerdir

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

const ownerFile, sizeFile, trashPrefix = "owner", "size", "trash-"

// Owner is whose commands use a directory. It is zero for one that has not been used since a release that did not note it.
type Owner struct{ Workspace, Profile, Agent string }

// Dir is one directory of layers.
type Dir struct {
	Owner
	Path string
	Used time.Time
	// Size is the bytes on disk. Unless it is Exact, it comes from an earlier or unfinished count.
	Size  int64
	Exact bool
}

// Create makes the directory if need be, and notes its owner.
func Create(dir string, owner Owner) error {
	if safefs.FileType(filepath.Join(dir, ownerFile)) != 0 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return safefs.WriteDurably(filepath.Join(dir, ownerFile), []byte(owner.Workspace+"\x00"+owner.Profile+"\x00"+owner.Agent))
}

// Touch notes a use, which outdates the last count.
func Touch(dir string) {
	now := time.Now()
	_ = os.Chtimes(dir, now, now) // If this fails, the layer is only freed sooner.
}

// List returns the directories in the given ones, least recently used first.
func List(parents ...string) (dirs []Dir) {
	for _, parent := range parents {
		entries, _ := os.ReadDir(parent) // It is missing until the first command.
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil || !entry.IsDir() || strings.Trim(entry.Name(), "0123456789abcdef") != "" {
				continue
			}
			d := Dir{Path: filepath.Join(parent, entry.Name()), Used: info.ModTime()}
			if fields := d.read(ownerFile); len(fields) == 3 {
				d.Owner = Owner{fields[0], fields[1], fields[2]}
			}
			if fields := d.read(sizeFile); len(fields) == 2 {
				d.Size, err = strconv.ParseInt(fields[0], 10, 64)
				d.Exact = err == nil && fields[1] == strconv.FormatInt(d.Used.UnixNano(), 10)
			}
			dirs = append(dirs, d)
		}
	}
	slices.SortFunc(dirs, func(a, b Dir) int { return cmp.Or(a.Used.Compare(b.Used), cmp.Compare(a.Path, b.Path)) })
	return dirs
}

func (d *Dir) read(name string) []string {
	text, _ := os.ReadFile(filepath.Join(d.Path, name)) // A missing file has too few fields.
	return strings.Split(string(text), "\x00")
}

// Measure counts the directory's bytes if the last count is outdated, until ctx ends.
func (d *Dir) Measure(ctx context.Context) {
	if d.Exact {
		return
	}
	if size := SizeOf(ctx, d.Path); ctx.Err() != nil {
		d.Size = max(d.Size, size)
	} else {
		d.Size, d.Exact = size, true
	}
}

// Remember saves a finished count for later callers of List.
func (d *Dir) Remember() {
	name := filepath.Join(d.Path, sizeFile)
	info, err := os.Stat(d.Path)
	if err != nil || !d.Exact || !info.ModTime().Equal(d.Used) {
		return
	}
	first := safefs.FileType(name) == 0
	if os.WriteFile(name, []byte(strconv.FormatInt(d.Size, 10)+"\x00"+strconv.FormatInt(d.Used.UnixNano(), 10)), 0o600) == nil && first {
		_ = os.Chtimes(d.Path, d.Used, d.Used) // Making the file was no use of the layer.
	}
}

// SizeOf returns the bytes on disk of the files in a tree, or of those that it had reached when ctx ended.
func SizeOf(ctx context.Context, tree string) int64 {
	top, err := safefs.Open(tree)
	if err != nil {
		return 0
	}
	defer top.Close()
	c := counter{linked: map[uint64]bool{}}
	c.count(ctx, top, 0)
	return c.size
}

type counter struct {
	size   int64
	linked map[uint64]bool
}

func (c *counter) count(ctx context.Context, dir *safefs.Dir, depth int) {
	// A batch at a time is read, so that a vast directory cannot outlast ctx.
	buffer := make([]byte, 8<<10)
	fd, err := unix.Openat(dir.FD(), ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	for ctx.Err() == nil {
		size, err := unix.ReadDirent(fd, buffer)
		if err != nil || size == 0 {
			return
		}
		_, _, names := unix.ParseDirent(buffer[:size], -1, nil)
		for _, name := range names {
			c.countEntry(ctx, dir, name, depth)
		}
	}
}

func (c *counter) countEntry(ctx context.Context, dir *safefs.Dir, name string, depth int) {
	stat, err := dir.Stat(name)
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	// The entries at the top, and the overlays' work directories, are there even if no command has written anything.
	if err != nil || c.linked[stat.Ino] || depth == 0 && (!isDir || strings.HasSuffix(name, ".work")) {
		return
	}
	if depth > 0 {
		c.size += stat.Blocks * 512
	}
	if !isDir {
		if stat.Nlink > 1 {
			c.linked[stat.Ino] = true
		}
	} else if below, err := dir.OpenDir(name); err == nil {
		defer below.Close()
		c.count(ctx, below, depth+1)
	}
}

// Discard takes a directory out of use in one step. EmptyTrash then frees its space.
func Discard(dir string) error {
	err := os.Rename(dir, filepath.Join(filepath.Dir(dir), trashPrefix+strconv.FormatInt(time.Now().UnixNano(), 10)))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// EmptyTrash removes what was discarded from the given directories, also by an earlier daemon.
func EmptyTrash(parents ...string) (err error) {
	for _, parent := range parents {
		entries, _ := os.ReadDir(parent) // It is missing until the first command.
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), trashPrefix) {
				err = errors.Join(err, safefs.RemoveTree(filepath.Join(parent, entry.Name())))
			}
		}
	}
	return err
}
