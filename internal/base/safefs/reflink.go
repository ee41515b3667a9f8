package safefs

import (
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// extent is struct fiemap_extent.
type extent struct {
	logical, physical, length uint64
	_                         [2]uint64
	flags                     uint32
	_                         [3]uint32
}

// These are from linux/fiemap.h.
const (
	fiemapRequest = 0xc020660b
	fiemapSync    = 0x1
	extentLast    = 0x1
	extentShared  = 0x2000
)

// extents returns some of a file's extents from an offset on, and none if the filesystem cannot tell.
func (n *Node) extents(from uint64, flags uint32) []extent {
	request := &struct { // This is struct fiemap.
		start, length           uint64
		flags, mapped, count, _ uint32
		extents                 [256]extent
	}{start: from, length: math.MaxUint64 - from, flags: flags, count: 256}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(n.fd), fiemapRequest, uintptr(unsafe.Pointer(request))); errno != 0 {
		return nil
	}
	return request.extents[:request.mapped]
}

// SharedStart returns the offset up to which two files are reflinks of the same blocks, and so have the same bytes.
func (n *Node) SharedStart(other *Node) int64 {
	// With any other flag, as for compression, an address does not settle the content.
	isShared := func(e extent) bool { return e.flags&^extentLast == extentShared }
	ourStat, ourErr := n.Info()
	theirStat, theirErr := other.Info()
	// Only after a sync do the extents show every write, but that is costly for a file that is a real copy.
	if first := n.extents(0, 0); ourErr != nil || theirErr != nil || ourStat.Dev != theirStat.Dev || len(first) == 0 || !isShared(first[0]) {
		return 0
	}
	var ours, theirs []extent
	for offset := uint64(0); ; {
		if len(ours) == 0 {
			ours = n.extents(offset, fiemapSync)
		}
		if len(theirs) == 0 {
			theirs = other.extents(offset, fiemapSync)
		}
		if len(ours) == 0 || len(theirs) == 0 {
			return int64(offset)
		}
		a, b := ours[0], theirs[0]
		end := min(a.logical+a.length, b.logical+b.length)
		if !isShared(a) || !isShared(b) || max(a.logical, offset) != max(b.logical, offset) || a.physical-a.logical != b.physical-b.logical || end <= offset {
			return int64(offset)
		}
		if offset = end; a.logical+a.length == end {
			ours = ours[1:]
		}
		if b.logical+b.length == end {
			theirs = theirs[1:]
		}
	}
}
