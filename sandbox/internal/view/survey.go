package view

import (
	"io"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// survey looks at the host, and remembers enough to tell cheaply whether all
// that it saw is still so: the stamp of each directory asked and each file read.
type survey struct {
	stamps map[string]stamp
	// implied has the missing paths whose making would change the stamp of a directory above them.
	implied map[string]bool
	stats   map[string]*unix.Stat_t
	// A change within one tick of the kernel's clock could leave a stamp as it is.
	racy bool
}

type stamp struct {
	inode uint64
	isDir bool
	ctime unix.Timespec
}

func newSurvey() *survey {
	return &survey{stamps: map[string]stamp{}, implied: map[string]bool{}, stats: map[string]*unix.Stat_t{}}
}

func stampOf(absolute string) stamp {
	var stat unix.Stat_t
	_ = unix.Lstat(absolute, &stat) // A missing path gets the zero stamp.
	return stamp{stat.Ino, stat.Mode&unix.S_IFMT == unix.S_IFDIR, stat.Ctim}
}

func (s *survey) note(absolute string) {
	if _, noted := s.stamps[absolute]; noted || s.implied[absolute] || safefs.Within(absolute, "/proc") {
		return
	}
	now := stampOf(absolute)
	if parent := path.Dir(absolute); now == (stamp{}) && parent != absolute {
		if s.note(parent); s.implied[parent] || s.stamps[parent].isDir {
			s.implied[absolute] = true
			return
		}
	}
	s.stamps[absolute] = now
	s.racy = s.racy || time.Since(time.Unix(now.ctime.Unix())).Abs() < 20*time.Millisecond
}

func (s *survey) holds() bool {
	for absolute, then := range s.stamps {
		if stampOf(absolute) != then {
			return false
		}
	}
	return !s.racy
}

// stat is all zero for a path that is missing or out of reach.
func (s *survey) stat(absolute string) *unix.Stat_t {
	stat := s.stats[absolute]
	if stat == nil {
		s.note(path.Dir(absolute))
		stat = new(unix.Stat_t)
		_ = unix.Lstat(absolute, stat)
		s.stats[absolute] = stat
	}
	return stat
}

func (s *survey) fileType(absolute string) uint32 { return s.stat(absolute).Mode & unix.S_IFMT }

func (s *survey) resolve(absolute string) safefs.Resolution {
	return safefs.Resolve(absolute, s.fileType)
}

func (s *survey) list(dir string) []os.DirEntry {
	s.note(dir)
	entries, _ := os.ReadDir(dir)
	return entries
}

// read returns a small regular file's content.
func (s *survey) read(absolute string) ([]byte, bool) {
	const largest = 1 << 20
	if stat := s.stat(absolute); stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size > largest {
		return nil, false
	}
	s.note(absolute)
	file, err := os.OpenFile(absolute, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, largest))
	return content, err == nil
}

// expand returns the paths that a pattern names now. Without a *, that is the pattern.
func (s *survey) expand(pattern string) []string {
	star := strings.IndexByte(pattern, '*')
	if star < 0 {
		return []string{pattern}
	}
	slash := strings.LastIndexByte(pattern[:star], '/')
	name, rest, _ := strings.Cut(pattern[slash+1:], "/")
	dir := s.resolve(pattern[:slash+1])
	if dir.Missing != "" {
		return nil
	}
	var paths []string
	for _, entry := range s.list(dir.Path) {
		if !safefs.Matches(name, entry.Name()) {
			continue
		}
		if found := path.Join(dir.Path, entry.Name(), rest); strings.Contains(entry.Name(), "*") {
			paths = append(paths, found)
		} else {
			paths = append(paths, s.expand(found)...)
		}
	}
	return paths
}
