// Package gitindex compares git's index files by what is staged in them. Git
// rewrites that file whenever it has looked at the work tree.
package gitindex

import (
	"bytes"
	"encoding/binary"
	"io"
	"path"
	"strings"
)

// Largest is the size of the largest index that is compared.
const Largest = 256 << 20

// Is reports whether a path in a root is that of an index.
func Is(root, name string) bool {
	return path.Base(name) == "index" && strings.Contains(path.Join(root, name), "/.git/")
}

// Same reports whether two indexes have the same entries. One that cannot be read equals none.
func Same(a, b io.Reader) bool {
	first, second := entries(a), entries(b)
	return first != nil && bytes.Equal(first, second)
}

func entries(file io.Reader) []byte {
	index, err := io.ReadAll(io.LimitReader(file, Largest))
	if err != nil || len(index) < 12 || string(index[:4]) != "DIRC" {
		return nil
	}
	// The file does not say whether the repository uses SHA-1 or SHA-256.
	if found := parse(index, 20); found != nil {
		return found
	}
	return parse(index, 32)
}

// parse returns each entry's mode, object, flags and name, or nil.
func parse(index []byte, hashSize int) []byte {
	const statSize, modeAt, extended, compressedNames = 40, 24, 0x40, 4
	version, count := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:])
	found, rest := []byte{}, index[12:]
	for range count {
		fixed := statSize + hashSize + 2
		if len(rest) > fixed && rest[fixed-2]&extended != 0 {
			fixed += 2
		}
		nameAt := fixed
		if version == compressedNames {
			// How much to drop from the name before, in bytes that may be zero.
			for nameAt++; nameAt <= len(rest) && rest[nameAt-1]&0x80 != 0; {
				nameAt++
			}
		}
		length := bytes.IndexByte(rest[min(nameAt, len(rest)):], 0)
		size := nameAt + length + 1
		if version != compressedNames {
			size = (size + 7) &^ 7
		}
		if length < 0 || size > len(rest) {
			return nil
		}
		found = append(append(found, rest[modeAt:modeAt+4]...), rest[statSize:nameAt+length+1]...)
		rest = rest[size:]
	}
	for len(rest) > hashSize+8 {
		size := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if size > len(rest) {
			return nil
		}
		// An extension in lower case is one that git cannot do without.
		if rest[0] >= 'a' {
			found = append(found, rest[:size]...)
		}
		rest = rest[size:]
	}
	if len(rest) != hashSize && len(rest) != hashSize+8 {
		return nil
	}
	return found
}
