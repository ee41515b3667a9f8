// Package gitindex compares and merges git's index files by what is staged in
// them. Git rewrites that file whenever it has looked at the work tree.
package gitindex

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

// Largest is the size of the largest index that is read.
const Largest = 256 << 20

// Is reports whether a path in a root is that of an index.
func Is(root, name string) bool {
	if path.Base(name) != "index" {
		return false
	}
	absolute := path.Join(root, name)
	return strings.Contains(absolute, "/.git/") || safefs.FileType(path.Dir(absolute)+"/HEAD") != 0
}

// Same reports whether two indexes have the same entries. One that cannot be read equals none.
func Same(a, b io.Reader) bool {
	read := func(file io.Reader) *Index {
		data, err := io.ReadAll(io.LimitReader(file, Largest))
		if err != nil {
			return nil
		}
		return Parse(data)
	}
	return read(a).Same(read(b))
}

// Same reports whether both could be parsed, and have the same entries.
func (x *Index) Same(other *Index) bool {
	return x != nil && other != nil && bytes.Equal(x.required, other.required) && bytes.Equal(x.link, other.link) && sameEntries(x.entries, other.entries)
}

func sameEntries(a, b []entry) bool {
	return slices.EqualFunc(a, b, func(a, b entry) bool {
		return a.name == b.name && a.mode() == b.mode() && bytes.Equal(a.fixed[statSize:], b.fixed[statSize:])
	})
}

// Merge returns the index ours with what changed from base to theirs, or nil if
// both changed one path. With force, theirs has the last word. None may be split, and the result is not.
func Merge(base, ours, theirs *Index, force bool, trees Trees) []byte {
	var sides [3]staging
	for i, x := range []*Index{base, ours, theirs} {
		if x == nil || ours == nil || len(x.required) > 0 || x.SharedFile() != "" || len(x.entries) > 0 && x.hashSize != ours.hashSize {
			return nil
		}
		sides[i] = staging{}
		for _, e := range x.entries {
			sides[i][e.name] = append(sides[i][e.name], e)
		}
	}
	if !ours.align(sides, trees) {
		return nil
	}
	old, merged, wanted := sides[0], sides[1], sides[2]
	for _, name := range slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(wanted))) {
		switch {
		case sameEntries(old[name], wanted[name]), sameEntries(merged[name], wanted[name]):
		case force || sameEntries(merged[name], old[name]):
			merged[name] = wanted[name]
		default:
			return nil
		}
	}
	var entries []entry
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		for dir := path.Dir(name); len(merged[name]) > 0 && dir != "." && dir != "/"; dir = path.Dir(dir) {
			if len(merged[dir]) > 0 {
				return nil
			}
		}
		entries = append(entries, merged[name]...)
	}
	return encode(entries, ours.hashSize)
}

// encode leaves out the optional extensions, which are caches that git makes again.
func encode(entries []entry, hashSize int) []byte {
	version := uint32(2)
	if slices.ContainsFunc(entries, func(e entry) bool { return len(e.fixed) > statSize+hashSize+2 }) {
		version = 3
	}
	data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte(signature), version), uint32(len(entries)))
	for _, e := range entries {
		size := len(e.fixed) + len(e.name)
		data = append(append(append(data, e.fixed...), e.name...), make([]byte, 8-size%8)...)
	}
	if slices.ContainsFunc(entries, func(e entry) bool { return e.mode() == directoryMode }) {
		data = binary.BigEndian.AppendUint32(append(data, sparseExtension...), 0)
	}
	if hashSize == sha1.Size {
		sum := sha1.Sum(data)
		return append(data, sum[:]...)
	}
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}
