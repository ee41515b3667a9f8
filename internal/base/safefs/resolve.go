package safefs

import (
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Resolution is where an absolute path leads at this moment.
type Resolution struct {
	Path    string   // Path is free of symlinks, as far as it exists.
	Missing string   // Missing is the first part of Path that does not exist, or "".
	Links   []string // Links has the resolved path of each symlink that was followed.
}

// Through reports whether the resolution followed a symlink that lies in one of the directories.
func (r Resolution) Through(dirs []string) bool {
	return slices.ContainsFunc(r.Links, func(link string) bool { return WithinAny(link, dirs) })
}

// DependsOn reports whether the resolution ends in one of the directories, or followed a symlink there.
func (r Resolution) DependsOn(dirs []string) bool { return r.Through(dirs) || WithinAny(r.Path, dirs) }

// WithinAny reports whether the clean path is one of dirs or lies below one.
func WithinAny(inner string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(outer string) bool { return Within(inner, outer) })
}

// FileType returns the S_IF constant of what is at a path, or 0 if nothing can be seen there.
func FileType(absolute string) uint32 {
	stat, _ := Lstat(absolute)
	return stat.Mode & unix.S_IFMT
}

// Lstat describes what is at a path of any length. After an error, the description is zero.
func Lstat(absolute string) (stat unix.Stat_t, err error) {
	if len(absolute) < unix.PathMax {
		err = unix.Lstat(absolute, &stat)
		return stat, err
	}
	fd, err := OpenAnyLength(unix.AT_FDCWD, absolute, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC})
	if err == nil {
		err = errors.Join(unix.Fstat(fd, &stat), unix.Close(fd))
	}
	return stat, err
}

// Resolve follows a path that need not exist, and asks fileType about each step.
func Resolve(absolute string, fileType func(string) uint32) Resolution {
	const mostLinks = 40
	r := Resolution{Path: "/"}
	for rest := absolute; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == "" || name == "." {
			continue
		}
		next := path.Join(r.Path, name)
		kind := fileType(next)
		if kind == unix.S_IFLNK && len(r.Links) < mostLinks {
			if target, err := os.Readlink(next); err == nil {
				r.Links, rest = append(r.Links, next), target+"/"+rest
				if path.IsAbs(target) {
					r.Path = "/"
				}
				continue
			}
		}
		if r.Path = next; kind == 0 || kind == unix.S_IFLNK {
			r.Missing, r.Path = next, path.Join(next, path.Clean("/"+rest))
			break
		}
	}
	return r
}

// Matches reports whether a path is what a pattern names. In the pattern, *
// stands for any part of one name, and no other character is special.
func Matches(pattern, name string) bool {
	start, end, starred := strings.Cut(pattern, "*")
	if !starred {
		return pattern == name
	} else if !strings.HasPrefix(name, start) || !strings.HasSuffix(name, end[strings.LastIndexByte(end, '*')+1:]) {
		return false
	}
	matched, _ := path.Match(patternEscapes.Replace(pattern), name)
	return matched
}

// MatchesAbove reports whether one of the patterns names an absolute path, or a directory above it.
func MatchesAbove(patterns []string, absolute string) bool {
	for dir := absolute; dir != "/" && dir != "."; dir = path.Dir(dir) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, dir) }) {
			return true
		}
	}
	return false
}

var patternEscapes = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `?`, `\?`)

// MatchesAnywhere reports whether one of the relative patterns matches at any depth of a path. A match takes in all below it.
func MatchesAnywhere(patterns []string, name string) bool {
	names := strings.Split(name, "/")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		parts := strings.Count(pattern, "/") + 1
		for i := 0; i+parts <= len(names); i++ {
			if Matches(pattern, strings.Join(names[i:i+parts], "/")) {
				return true
			}
		}
		return false
	})
}

// Peek opens a path for reading, following symlinks, without blocking on a FIFO or moving its access time.
func Peek(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) { // Only a file's owner may use O_NOATIME.
		return os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	}
	return file, err
}

// PeekText returns the text of a small file, such as one of settings, without a byte order mark. It is "" if the file cannot be read.
func PeekText(name string) string {
	const longest = 4 << 20
	file, err := Peek(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, longest))
	return strings.TrimPrefix(string(text), "\uFEFF")
}

// OpenRegular opens a regular file for reading. It follows no symlink, since someone may be changing the path.
func OpenRegular(absolute string) (*os.File, error) {
	fd, err := open(unix.AT_FDCWD, absolute, unix.O_NONBLOCK|unix.O_NOCTTY, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), absolute)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, os.ErrInvalid
	}
	return file, nil
}
