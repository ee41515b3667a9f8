// Package filedata reads bounded amounts of a file, whether it is in the store or on disk.
package filedata

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot"
)

// LargestRead is the size of the largest file that Whole reads.
const LargestRead = 4 << 20

// IsFile reports whether a version is a regular file.
func IsFile(v snapshot.Version) bool { return v.Mode()&unix.S_IFMT == unix.S_IFREG }

// IsDir reports whether a version is a directory.
func IsDir(v snapshot.Version) bool { return v.Mode()&unix.S_IFMT == unix.S_IFDIR }

// IsLink reports whether a version is a symlink.
func IsLink(v snapshot.Version) bool { return v.Mode()&unix.S_IFMT == unix.S_IFLNK }

// Whole returns all of a content, unless it is large or cannot be read.
func Whole(content snapshot.Content) (data []byte, read bool) {
	var text bytes.Buffer
	if content.Size() > LargestRead || content.Copy(&text) != nil {
		return nil, false
	}
	return text.Bytes(), true
}

// Same reports whether a content is that of a saved version.
func Same(content snapshot.Content, saved snapshot.Version) bool {
	if version, isSaved := content.(snapshot.Version); isSaved {
		return version.Same(saved)
	}
	if file, onDisk := content.(diskFile); onDisk && saved.Unread() > 0 {
		stat, err := safefs.Lstat(file.name)
		return err == nil && stat.Size == saved.Size() && time.Unix(stat.Mtim.Unix()).Equal(saved.ModTime())
	}
	return IsFile(saved) && Equal(content, saved)
}

// Equal reports whether two contents can be read, and have the same bytes.
func Equal(a, b snapshot.Content) bool {
	one, other := sha256.New(), sha256.New()
	return a.Size() == b.Size() && a.Copy(one) == nil && b.Copy(other) == nil && bytes.Equal(one.Sum(nil), other.Sum(nil))
}

// head keeps the start of what is written to it.
type head struct {
	kept []byte
	most int
}

func (h *head) Write(data []byte) (int, error) {
	if h.kept = append(h.kept, data[:min(len(data), h.most-len(h.kept))]...); len(h.kept) == h.most {
		return 0, errors.New("enough")
	}
	return len(data), nil
}

// Start returns the first bytes of a content, or as many of them as can be read.
func Start(content snapshot.Content, most int) []byte {
	h := &head{most: most}
	_ = content.Copy(h) // Content that cannot be read counts as missing.
	return h.kept
}

// diskFile is the content at an absolute path.
type diskFile struct {
	name string
	size int64
}

// At returns the content at an absolute path, for a caller that knows its size already.
func At(absolute string, size int64) snapshot.Content { return diskFile{absolute, size} }

func (f diskFile) Size() int64 { return f.size }

func (f diskFile) Copy(w io.Writer) error {
	file, err := safefs.OpenRegular(f.name)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close())
}

// OnDisk returns the content of the regular file at a path, if there is one.
func OnDisk(absolute string) (snapshot.Content, bool) {
	stat, err := safefs.Lstat(absolute)
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, false
	}
	return diskFile{absolute, stat.Size}, true
}
