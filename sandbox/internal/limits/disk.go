package limits

import (
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Disk bounds what a command writes below some directories. Quotas need root and
// a filesystem made for them, so it measures instead.
type Disk struct {
	Dirs  []string
	Since time.Time
	Most  int64
}

// Watch calls exceeded as soon as it finds the limit passed, unless stop closes first.
func (d Disk) Watch(stop <-chan struct{}, exceeded func()) {
	const shortestPause = 50 * time.Millisecond
	for pause := shortestPause; ; {
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
		started := time.Now()
		if d.Exceeded() {
			exceeded()
			return
		}
		pause = max(shortestPause, 5*time.Since(started))
	}
}

// Exceeded measures once, and reports whether the limit is passed.
func (d Disk) Exceeded() bool {
	var total int64
	for _, name := range d.Dirs {
		if dir, err := safefs.Open(name); err == nil {
			total += d.written(dir)
		}
	}
	return total >= d.Most
}

// written returns the space written below dir, and closes dir. A file that vanishes meanwhile counts as empty.
func (d Disk) written(dir *safefs.Dir) (total int64) {
	defer dir.Close()
	_ = dir.List(func(names []string) bool {
		total += d.writtenAt(dir, names)
		return true
	})
	return total
}

func (d Disk) writtenAt(dir *safefs.Dir, names []string) (total int64) {
	const clockTick = 10 * time.Millisecond
	recent := func(at unix.StatxTimestamp) bool {
		return time.Unix(at.Sec, int64(at.Nsec)).After(d.Since.Add(-clockTick))
	}
	for _, name := range names {
		var stat unix.Statx_t
		if unix.Statx(dir.FD(), name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil {
			continue
		}
		// A new link, such as the fork of a cache makes, moves the change time and takes no space.
		if recent(stat.Ctime) && (recent(stat.Btime) || recent(stat.Mtime) || stat.Mask&unix.STATX_BTIME == 0) {
			total += int64(stat.Blocks) * 512 / int64(max(stat.Nlink, 1))
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			if child, err := dir.OpenDir(name); err == nil {
				total += d.written(child)
			}
		}
	}
	return total
}
