// Package tree describes filesystem entries exactly, and moves them between a
// directory tree and the blob store. Its struct tags are part of the store format.
package tree

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Entry is all there is to restore about one path. Its fields are in the order
// that wastes no space, since a million may be in memory.
type Entry struct {
	Mode    uint32  `cbor:"1,keyasint"` // This holds the type and permissions, as in st_mode.
	UID     uint32  `cbor:"2,keyasint,omitempty"`
	GID     uint32  `cbor:"3,keyasint,omitempty"`
	Foreign bool    `cbor:"11,keyasint,omitempty"` // This user could not create the entry again.
	Hashed  bool    `cbor:"-"`                     // Content is filled in.
	Torn    bool    `cbor:"-"`                     // The file changed while it was being read.
	Busy    bool    `cbor:"-"`                     // Another program may have the file open.
	Atime   Time    `cbor:"4,keyasint"`
	Mtime   Time    `cbor:"5,keyasint"`
	Content Content `cbor:"6,keyasint,omitempty"`
	Shared  *Inode  `cbor:"10,keyasint,omitempty"` // This is set when the inode has several names.
	Seen    Stamp   `cbor:"-"`
	*Rare           // This is nil for most entries, so read it through More.
}

// Rare is what few entries have. Copies of an entry share it, so it is never changed.
type Rare struct {
	Target string         `cbor:"7,keyasint,omitempty"`
	Device uint64         `cbor:"8,keyasint,omitempty"`
	Xattrs []safefs.Xattr `cbor:"9,keyasint,omitempty"`
	// Unsettled marks a database's file that was written while it was being read, and so may fit no version of the others.
	Unsettled bool `cbor:"12,keyasint,omitempty"`
	// Inode is the number of a foreign entry that is no directory. The store keeps a link to it once it is removed.
	Inode uint64 `cbor:"13,keyasint,omitempty"`
}

// ForeignInode returns Inode, and 0 for no entry.
func (e *Entry) ForeignInode() uint64 {
	if e == nil || !e.Foreign {
		return 0
	}
	return e.More().Inode
}

// More returns the entry's rare fields, whether or not it has any.
func (e *Entry) More() Rare {
	if e.Rare == nil {
		return Rare{}
	}
	return *e.Rare
}

// SetXattrs replaces the entry's extended attributes.
func (e *Entry) SetXattrs(xattrs []safefs.Xattr) {
	if e.Rare != nil || len(xattrs) > 0 {
		e.Rare = new(e.More())
		e.Xattrs = xattrs
	}
}

// Time is a file time. It has a wider range than nanoseconds in 64 bits.
type Time struct {
	_    struct{} `cbor:",toarray"`
	Sec  int64
	Nsec int64
}

// Now returns the current time.
func Now() Time {
	now := time.Now()
	return Time{Sec: now.Unix(), Nsec: int64(now.Nanosecond())}
}

func timeOf(t unix.Timespec) Time { return Time{Sec: t.Sec, Nsec: t.Nsec} }

func (t Time) timespec() unix.Timespec { return unix.Timespec{Sec: t.Sec, Nsec: t.Nsec} }

// After reports whether t is later than other.
func (t Time) After(other Time) bool {
	return t.Sec > other.Sec || t.Sec == other.Sec && t.Nsec > other.Nsec
}

// Inode identifies a file that has several names.
type Inode struct {
	_      struct{} `cbor:",toarray"`
	Device uint64
	Number uint64
	Links  uint64
}

// Stamp tells cheaply whether an entry is still as it was seen.
type Stamp struct {
	Inode uint64
	Ctime Time
}

// Type returns the entry's S_IF constant, and 0 for no entry.
func (e *Entry) Type() uint32 {
	if e == nil {
		return 0
	}
	return e.Mode & unix.S_IFMT
}

// IsDir reports whether there is an entry and it is a directory.
func (e *Entry) IsDir() bool { return e.Type() == unix.S_IFDIR }

// IsFile reports whether there is an entry and it is a regular file.
func (e *Entry) IsFile() bool { return e.Type() == unix.S_IFREG }

// SameData compares types and what the entries hold. Nil equals only nil.
func (e *Entry) SameData(other *Entry) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.Type() == other.Type() && e.More().Target == other.More().Target && e.More().Device == other.More().Device &&
		e.Content.Size == other.Content.Size && slices.Equal(e.Content.Chunks, other.Content.Chunks)
}

// SameAttributes compares mode, owner and extended attributes.
func (e *Entry) SameAttributes(other *Entry) bool {
	return e.Mode == other.Mode && e.UID == other.UID && e.GID == other.GID && slices.Equal(e.More().Xattrs, other.More().Xattrs)
}

// Equivalent compares everything but times and links.
func (e *Entry) Equivalent(other *Entry) bool {
	return e.SameData(other) && (e == nil || e.SameAttributes(other))
}

// WithAttributesOf returns a copy of e with the mode, owner and extended attributes of other.
func (e *Entry) WithAttributesOf(other *Entry) *Entry {
	merged := *e
	merged.Mode, merged.UID, merged.GID = other.Mode, other.UID, other.GID
	merged.SetXattrs(other.More().Xattrs)
	return &merged
}

// Unchanged reports whether stat is of the inode that e was read from, unwritten since.
func (e *Entry) Unchanged(stat *unix.Stat_t) bool {
	return stat.Ino == e.Seen.Inode && stat.Mode == e.Mode && timeOf(stat.Mtim) == e.Mtime &&
		(!e.IsFile() || stat.Size == e.Content.Size)
}

// MovedOn reports whether the file at a path is no longer as e describes it.
func (e *Entry) MovedOn(cursor *safefs.Cursor, path string) bool {
	parent, name, err := cursor.Parent(path)
	if err != nil {
		return false
	}
	stat, err := parent.Stat(name)
	return err == nil && stat.Ino == e.Seen.Inode && !e.Unchanged(&stat)
}

// Untouched is Unchanged, and also catches a writer that put the time back. It
// holds only until the entry is renamed or linked, since those move its ctime.
func (e *Entry) Untouched(stat *unix.Stat_t) bool {
	return e.Unchanged(stat) && (e.Shared != nil || stat.Nlink > 1 && !e.IsDir() || timeOf(stat.Ctim) == e.Seen.Ctime)
}
