package supervisor

import (
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// deepPath is magic for a path that is too long for /proc to show.
func (r resolver) deepPath(entry string) (string, error) {
	fd, err := unix.Open(r.call.Proc(entry), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(fd) }()
	var open unix.Stat_t
	switch err := unix.Fstat(fd, &open); {
	case err != nil, open.Nlink == 0:
		return "", err
	case open.Mode&unix.S_IFMT == unix.S_IFDIR:
		return climb(fd)
	}
	// A file does not lead to its directory, so it is known only if the command has just named it.
	for _, known := range r.call.deep.recent() {
		if named, _, _ := r.look(known); named.Dev == open.Dev && named.Ino == open.Ino {
			return known, nil
		}
	}
	return "", unix.ENAMETOOLONG
}

// climb returns the path of an open directory as getcwd does, by finding its name in each parent.
func climb(dir int) (string, error) {
	known, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(dir))
	if !errors.Is(err, unix.ENAMETOOLONG) {
		return known, err
	}
	var wanted unix.Stat_t
	if err := unix.Fstat(dir, &wanted); err != nil {
		return "", err
	}
	parent, err := safefs.OpenParent(dir)
	if err != nil {
		return "", err
	}
	defer parent.Close()
	names, err := parent.Names()
	at := slices.IndexFunc(names, func(name string) bool {
		stat, err := parent.Stat(name)
		return err == nil && stat.Dev == wanted.Dev && stat.Ino == wanted.Ino
	})
	if at < 0 {
		return "", errors.Join(err, unix.ENOENT)
	}
	above, err := climb(parent.FD())
	return path.Join(above, names[at]), err
}

// deepNames has the last few paths longer than PATH_MAX that a command's calls have named.
type deepNames struct {
	mu    sync.Mutex
	paths []string
}

func (d *deepNames) note(absolute string) {
	const most = 64
	if len(absolute) < unix.PathMax {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.paths = append([]string{absolute}, d.paths[:min(len(d.paths), most-1)]...)
}

func (d *deepNames) recent() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.paths
}
