// Package treedump describes directory trees for tests to compare. It shares no
// code with the store, so that the two cannot be wrong in the same way.
package treedump

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Detail says how much of a tree to describe.
type Detail int

const (
	// Visible is names, types, modes, owners, content, xattrs, modification
	// times, and which names are one file.
	Visible Detail = iota
	// Exact adds access times, link counts and holes.
	Exact
)

// Describe returns one line for each path in the tree, without disturbing it.
func Describe(root string, detail Detail) (string, error) {
	d := describer{root: root, detail: detail, firstName: map[[2]uint64]string{}}
	err := d.describe(".")
	return d.text.String(), err
}

type describer struct {
	root      string
	detail    Detail
	firstName map[[2]uint64]string
	text      strings.Builder
}

func (d *describer) describe(path string) error {
	full := filepath.Join(d.root, path)
	var stat unix.Stat_t
	if err := unix.Lstat(full, &stat); err != nil {
		return fmt.Errorf("%q: %w", full, err)
	}
	fileType := stat.Mode & unix.S_IFMT
	fmt.Fprintf(&d.text, "%q mode=%o owner=%d:%d mtime=%v xattrs=%q", path, stat.Mode, stat.Uid, stat.Gid, stat.Mtim, xattrs(full))
	if d.detail == Exact && fileType != unix.S_IFLNK { // Reading a symlink changes its access time.
		fmt.Fprintf(&d.text, " atime=%v", stat.Atim)
	}
	if fileType != unix.S_IFDIR {
		inode := [2]uint64{stat.Dev, stat.Ino}
		if first, seen := d.firstName[inode]; seen {
			fmt.Fprintf(&d.text, " same-as=%q", first)
		} else {
			d.firstName[inode] = path
		}
		if d.detail == Exact {
			fmt.Fprintf(&d.text, " links=%d", stat.Nlink)
		}
	}
	children, err := d.content(full, &stat)
	d.text.WriteByte('\n')
	for _, child := range children {
		err = errors.Join(err, d.describe(filepath.Join(path, child)))
	}
	return err
}

func (d *describer) content(full string, stat *unix.Stat_t) (children []string, err error) {
	fileType := stat.Mode & unix.S_IFMT
	if fileType == unix.S_IFLNK {
		target, err := os.Readlink(full)
		fmt.Fprintf(&d.text, " target=%q", target)
		return nil, err
	}
	if fileType != unix.S_IFDIR && fileType != unix.S_IFREG {
		fmt.Fprintf(&d.text, " device=%d", stat.Rdev)
		return nil, nil
	}
	file, err := os.OpenFile(full, os.O_RDONLY|unix.O_NOATIME, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if fileType == unix.S_IFDIR {
		children, err = file.Readdirnames(-1)
		slices.Sort(children)
		return children, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	fmt.Fprintf(&d.text, " size=%d sha256=%.8x", stat.Size, hash.Sum(nil))
	for offset := int64(0); d.detail == Exact; {
		start, noMore := file.Seek(offset, unix.SEEK_DATA)
		if noMore != nil {
			break
		}
		offset, _ = file.Seek(start, unix.SEEK_HOLE)
		fmt.Fprintf(&d.text, " data=%d-%d", start, offset)
	}
	return nil, err
}

func xattrs(path string) []string {
	buffer := make([]byte, 1<<13)
	size, _ := unix.Llistxattr(path, buffer)
	names := strings.FieldsFunc(string(buffer[:max(size, 0)]), func(r rune) bool { return r == 0 })
	for i, name := range names {
		size, _ := unix.Lgetxattr(path, name, buffer)
		names[i] = name + "=" + string(buffer[:max(size, 0)])
	}
	slices.Sort(names)
	return names
}

// Difference shows the lines that only one of two descriptions has, or "".
func Difference(want, got string) string {
	var text strings.Builder
	only := func(sign, these, others string) {
		present := map[string]bool{}
		for line := range strings.Lines(others) {
			present[line] = true
		}
		for line := range strings.Lines(these) {
			if !present[line] && text.Len() < 1<<13 {
				text.WriteString(sign + line)
			}
		}
	}
	only("- ", want, got)
	only("+ ", got, want)
	return text.String()
}
