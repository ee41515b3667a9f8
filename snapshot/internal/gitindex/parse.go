package gitindex

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	signature        = "DIRC"
	statSize, modeAt = 40, 24
	submoduleMode    = 0o160000
	extendedFlags    = 0x40
	// These extensions mark an index as split, and as sparse.
	splitExtension, sparseExtension = "link", "sdir"
)

// Index is a parsed index file. Its zero value has no entries.
type Index struct {
	hashSize int
	entries  []entry
	link     []byte   // This is the extension of a split index.
	required []byte   // These are the unknown extensions that git cannot do without.
	cached   []string // The optional extensions name these objects.
}

type entry struct {
	name  string
	fixed []byte // This holds the file's stat, the object ID and the flags.
}

func (e entry) mode() uint32 { return binary.BigEndian.Uint32(e.fixed[modeAt:]) }

func (x *Index) stage(e entry) int { return int(e.fixed[statSize+x.hashSize] >> 4 & 3) }

func (x *Index) isIntentToAdd(e entry) bool {
	const intentToAdd = 0x20
	more := e.fixed[statSize+x.hashSize+2:]
	return len(more) > 0 && more[0]&intentToAdd != 0
}

// named returns an entry whose flags have the length of its name.
func (x *Index) named(name string, fixed []byte) entry {
	const lengthMask = 0xfff
	fixed = slices.Clone(fixed)
	flags := fixed[statSize+x.hashSize:]
	binary.BigEndian.PutUint16(flags, binary.BigEndian.Uint16(flags)&^lengthMask|uint16(min(len(name), lengthMask)))
	return entry{name, fixed}
}

// Objects returns the raw IDs of the objects that the index needs.
func (x *Index) Objects() []string {
	ids := slices.Clone(x.cached)
	for _, e := range x.entries {
		if e.mode() != submoduleMode && !x.isIntentToAdd(e) {
			ids = append(ids, string(e.fixed[statSize:][:x.hashSize]))
		}
	}
	return ids
}

// Parse returns nil for what is no index.
func Parse(data []byte) *Index {
	if len(data) < 12 || string(data[:4]) != signature {
		return nil
	}
	// The file does not say whether the repository uses SHA-1 or SHA-256.
	for _, hashSize := range []int{20, 32} {
		x := &Index{hashSize: hashSize}
		if rest, ok := x.parseEntries(data); ok && x.parseExtensions(rest) {
			return x
		}
	}
	return nil
}

func (x *Index) parseEntries(data []byte) (rest []byte, ok bool) {
	const compressedNames, longestName = 4, 1 << 16
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	rest, previous, expanded := data[12:], "", 0
	for range count {
		fixed := statSize + x.hashSize + 2
		if len(rest) > fixed && rest[fixed-2]&extendedFlags != 0 {
			fixed += 2
		}
		nameAt, dropped := fixed, len(previous)
		if version == compressedNames {
			// This number says how much to drop from the end of the previous name.
			dropped = -1
			for more := true; more && nameAt < len(rest) && dropped <= len(previous); nameAt++ {
				dropped, more = (dropped+1)<<7|int(rest[nameAt]&0x7f), rest[nameAt]&0x80 != 0
			}
		}
		length := bytes.IndexByte(rest[min(nameAt, len(rest)):], 0)
		size := nameAt + length + 1
		if version != compressedNames {
			size = (size + 7) &^ 7
		}
		if length < 0 || size > len(rest) || dropped < 0 || dropped > len(previous) || len(previous) > longestName {
			return nil, false
		}
		previous = previous[:len(previous)-dropped] + string(rest[nameAt:nameAt+length])
		if expanded += len(previous); expanded > Largest {
			return nil, false // Compressed names can expand to a thousand times the file's size.
		}
		x.entries, rest = append(x.entries, entry{previous, rest[:fixed]}), rest[size:]
	}
	return rest, true
}

func (x *Index) parseExtensions(rest []byte) bool {
	for len(rest) >= x.hashSize+8 {
		size := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if size > len(rest) {
			return false
		}
		switch name := string(rest[:4]); {
		case name == splitExtension:
			x.link = rest[8:size]
		case name == sparseExtension: // The entries already show that the index is sparse.
		case name[0] >= 'a':
			x.required = append(x.required, rest[:size]...)
		case name == "TREE":
			x.parseTrees(rest[8:size])
		case name == "REUC":
			x.parseResolved(rest[8:size])
		}
		rest = rest[size:]
	}
	return len(rest) == x.hashSize
}

func (x *Index) takeObject(rest []byte) []byte {
	if len(rest) < x.hashSize {
		return nil
	}
	x.cached = append(x.cached, string(rest[:x.hashSize]))
	return rest[x.hashSize:]
}

// parseTrees reads NAME NUL COUNTS NEWLINE, and an object unless a count is negative.
func (x *Index) parseTrees(rest []byte) {
	for len(rest) > 0 {
		var counts []byte
		_, rest, _ = bytes.Cut(rest, []byte{0})
		if counts, rest, _ = bytes.Cut(rest, []byte{'\n'}); !bytes.HasPrefix(counts, []byte{'-'}) {
			rest = x.takeObject(rest)
		}
	}
}

// parseResolved reads a name and three modes, each up to a NUL, and an object for each mode but 0.
func (x *Index) parseResolved(rest []byte) {
	for len(rest) > 0 {
		fields := bytes.SplitN(rest, []byte{0}, 5)
		if len(fields) < 5 {
			return
		}
		rest = fields[4]
		for _, mode := range fields[1:4] {
			if string(mode) == "160000" {
				rest = rest[min(len(rest), x.hashSize):]
			} else if string(mode) != "0" {
				rest = x.takeObject(rest)
			}
		}
	}
}
