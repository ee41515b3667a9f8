package ahead

import (
	"errors"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// These bound what a command can make the daemon do. What lies beyond them is left to the commit.
const (
	mostEntries = 100_000
	mostDepth   = 64
	mostBytes   = 1 << 30
	largestFile = 256 << 20
)

// largeFile is the size from which a file is worth a write of its own.
const largeFile = 64 << 10

// directory is what the last scan found in one.
type directory struct {
	// listed is its change time when all its files had come to rest. While that stays, it is not listed again.
	listed   unix.Timespec
	children map[string]*directory
}

// version tells a file's contents apart, well enough for a guess.
type version struct {
	inode uint64
	mtime unix.Timespec
}

// scan finds the files that are new in the uppers. It passes over any that it cannot read.
type scan struct {
	blobs    *blob.Store // This is nil once no more can be prepared.
	stopping <-chan struct{}
	seen     map[version]struct{}
	dirs     int
	bytes    int64
	// unflushed counts the files to be moved that have come since the last sync of the volume.
	unflushed int

	moves    bool // The layer is on its root's volume, so its own files will be synced and moved.
	restedBy time.Time
	restless bool          // Some file was changed too recently.
	working  time.Duration // This much of the scan went on files' content.
}

func newScan(blobs *blob.Store, stopping <-chan struct{}) *scan {
	return &scan{blobs: blobs, stopping: stopping, seen: map[version]struct{}{}}
}

func (s *scan) ended() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return len(s.seen)+s.dirs >= mostEntries
	}
}

func (s *scan) layer(layer Layer, top *directory) {
	lower := layer.Lower.Cursor()
	defer lower.Close()
	s.moves = layer.Upper.SameVolume(&layer.Lower.Node)
	s.dir(layer.Upper, lower, tree.Root, top, 0)
}

func (s *scan) dir(parent *safefs.Dir, lower *safefs.Cursor, name string, known *directory, depth int) {
	stat, err := parent.Stat(path.Base(name))
	if err != nil || depth > mostDepth || s.ended() || stat.Ctim == known.listed && len(known.children) == 0 {
		return
	}
	dir, err := parent.OpenDir(path.Base(name))
	if err != nil {
		return
	}
	defer dir.Close()
	if stat.Ctim != known.listed && s.list(dir, lower, name, known) && s.hasRested(stat) {
		known.listed = stat.Ctim
	}
	for child, below := range known.children {
		s.dir(dir, lower, path.Join(name, child), below, depth+1)
	}
}

// list reports whether it has dealt with every file of a directory.
func (s *scan) list(dir *safefs.Dir, lower *safefs.Cursor, name string, known *directory) bool {
	var names []string
	err := dir.List(func(some []string) bool { names = append(names, some...); return len(names) < mostEntries })
	slices.Sort(names)
	all, children := err == nil, map[string]*directory{}
	for _, child := range names {
		if s.ended() {
			return false
		}
		switch stat, _ := dir.Stat(child); stat.Mode & unix.S_IFMT {
		case unix.S_IFDIR:
			if children[child] = known.children[child]; children[child] == nil {
				children[child] = new(directory)
				s.dirs++
			}
		case unix.S_IFREG:
			if s.hasRested(stat) {
				s.file(dir, lower, path.Join(name, child), stat)
			} else {
				all = false
			}
		}
	}
	known.children = children
	return all
}

func (s *scan) hasRested(stat unix.Stat_t) bool {
	rested := time.Unix(stat.Ctim.Unix()).Before(s.restedBy)
	s.restless = s.restless || !rested
	return rested
}

func (s *scan) file(dir *safefs.Dir, lower *safefs.Cursor, name string, stat unix.Stat_t) {
	found := version{stat.Ino, stat.Mtim}
	if _, seen := s.seen[found]; seen {
		return
	}
	if s.seen[found] = struct{}{}; s.moves {
		s.unflushed++
	}
	defer func(started time.Time) { s.working += time.Since(started) }(time.Now())
	if s.moves && stat.Size >= largeFile {
		if file, err := dir.OpenNode(path.Base(name), unix.S_IFREG); err == nil {
			// This only starts the writes, so the commit's sync still gets their errors.
			_ = unix.SyncFileRange(file.FD(), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
			file.Close()
		}
	}
	if s.blobs == nil || stat.Size > largestFile || s.bytes > mostBytes || hasSize(lower, name, stat.Size) {
		return
	}
	s.bytes += stat.Size
	cursor, capture := dir.Cursor(), tree.NewCapture(s.blobs).Lenient().Serial()
	defer cursor.Close()
	capture.Add(cursor, path.Base(name), &tree.Entry{Mode: stat.Mode, Content: tree.Content{Size: stat.Size}})
	if errors.Is(capture.Wait(), blob.ErrNoMore) {
		s.blobs = nil
	}
}

// hasSize reports whether the real file has this size. It then nearly always has the same content, which need not be saved.
func hasSize(lower *safefs.Cursor, name string, size int64) bool {
	dir, base, err := lower.Parent(name)
	if err != nil {
		return false
	}
	stat, err := dir.Stat(base)
	return err == nil && stat.Size == size
}
