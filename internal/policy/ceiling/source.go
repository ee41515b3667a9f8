package ceiling

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const largestFile = 1 << 20

// source reads a ceiling's file.
type source struct {
	path string
	// top is the highest directory whose owner is checked.
	top string
	// root returns the ID that root's files have in this process's user namespace.
	root func() uint32
	// draft lets anyone own the file.
	draft bool
}

var machine = source{path: Path, top: "/etc", root: sync.OnceValue(rootID)}

func (s source) load() (*Ceiling, error) {
	// Lstat finds a link that leads nowhere, which is a broken ceiling and not an absent one.
	info, err := os.Lstat(s.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil //nolint:nilnil // A nil ceiling allows everything.
	}
	text, err := s.read()
	var c *Ceiling
	if err == nil {
		c, err = Parse(s.path, text)
	}
	if err != nil {
		return nil, fmt.Errorf("this machine's policy is broken, and no command runs until its administrator repairs it: %w", err)
	}
	c.changed = time.Now()
	if target, err := os.Stat(s.path); err == nil && info != nil {
		c.changed = slices.MaxFunc([]time.Time{changeTime(info), changeTime(target)}, time.Time.Compare)
	}
	return c, nil
}

// ReadDraft reads a ceiling that is not in force, whoever owns it. The machine's own is checked in full.
func ReadDraft(path string) (*Ceiling, error) {
	text, err := source{path: path, root: machine.root, top: machine.top, draft: path != Path}.read()
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

func changeTime(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}

func (s source) read() ([]byte, error) {
	opened, err := os.OpenFile(s.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s leads to no file; put one there", s.path)
	} else if err != nil {
		return nil, fmt.Errorf("%s cannot be read (%w); give it mode 644, in a directory of mode 755", s.path, errors.Unwrap(err))
	}
	defer func() { _ = opened.Close() }()
	info, err := opened.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; make it a TOML file", s.path)
	}
	if err := s.checkOwner(s.path, info); err != nil {
		return nil, err
	}
	// Whoever can write a directory can replace what is in it.
	for dir := filepath.Dir(s.path); strings.HasPrefix(dir, s.top); dir = filepath.Dir(dir) {
		if info, err = os.Stat(dir); err == nil {
			err = s.checkOwner(dir, info)
		}
		if err != nil {
			return nil, fmt.Errorf("%s could be replaced: %w", s.path, err)
		}
	}
	text, err := io.ReadAll(io.LimitReader(opened, largestFile+1))
	if len(text) > largestFile {
		return nil, fmt.Errorf("%s is over 1 MiB; check that it is the right file", s.path)
	}
	return text, err
}

func (s source) checkOwner(path string, info fs.FileInfo) error {
	if s.draft {
		return nil
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Uid != s.root() {
		return fmt.Errorf("%s does not belong to root; run `chown root %[1]s` as root", path)
	}
	// Kubernetes mounts a ConfigMap read-only, in a directory of mode 777.
	var volume unix.Statfs_t
	if info.IsDir() && unix.Statfs(path, &volume) == nil && volume.Flags&unix.ST_RDONLY != 0 {
		return nil
	}
	if info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s is writable by others than root; run `chmod go-w %[1]s` as root", path)
	}
	return nil
}

// rootID returns the owner of the root directory. In the namespace of a daemon without root, that is
// the overflow ID, while 0 is the user.
func rootID() uint32 {
	var top syscall.Stat_t
	text, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	overflow, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		overflow = 65534
	}
	if syscall.Stat("/", &top) == nil && uint64(top.Uid) == overflow {
		return top.Uid
	}
	return 0
}
