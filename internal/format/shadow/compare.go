package shadow

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/overlayfs"
)

// mostCovered is how many of the host's entries are looked at below a directory that was removed in private.
const mostCovered = 1000

// stamp tells whether one of the host's entries has changed. For a directory, it has the latest change below it.
type stamp struct {
	Inode         uint64
	Size, Changed int64
}

// pass is one call of Sync.
type pass struct {
	*Tracker
	hostWasLast       map[string]bool
	since             int64
	dropped, recorded bool
}

// scan checks the entries of a directory that both sides have, or had.
func (p *pass) scan(r *record, dir *safefs.Dir, name string) error {
	host, earlier := path.Join(p.host, name), r.watches
	r.watches = []*watch{p.watch(name, inTree, dir.ProcPath()), p.watch(name, onHost, host)}
	events().remove(earlier)
	names, err := dir.Names()
	for _, entry := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(p.alsoIn(name, names), maps.Keys(r.Below))))) {
		if failure := p.check(r, dir, path.Join(name, entry)); !safefs.IsMissing(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// alsoIn leaves out names that the host's directory lacks, where listing it is quicker than asking for each.
func (p *pass) alsoIn(dir string, names []string) []string {
	const few = 256
	if len(names) <= few {
		return names
	}
	host, err := os.OpenFile(path.Join(p.host, dir), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = host.Close() }()
	listed, _ := host.Readdirnames(0) // Commands cannot list the rest either.
	slices.Sort(listed)
	return slices.DeleteFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(listed, name)
		return !found && !p.hostWasLast[path.Join(dir, name)]
	})
}

func (p *pass) watch(name string, side side, dir string) *watch {
	w := &watch{tracker: p.Tracker, name: name, side: side}
	events().add(w, dir)
	return w
}

// check decides about one entry of dir, whose path from the top is name.
func (p *pass) check(parent *record, dir *safefs.Dir, name string) error {
	base, absolute := path.Base(name), path.Join(p.host, name)
	known := parent.Below[base]
	host, hostErr := safefs.Lstat(absolute)
	if hostErr != nil && known == nil && !p.hostWasLast[name] {
		return nil
	}
	kind, own, err := overlayfs.Entry(dir, base)
	if err != nil {
		p.set(parent, base, nil)
		return err
	}
	redacted := slices.Contains(p.withheld.Redacted, absolute)
	switch hidden := safefs.WithinAny(absolute, p.withheld.Hidden); {
	case known != nil && (hidden || redacted && !known.Redacted):
		return p.drop(parent, dir, base)
	case hidden, hostErr != nil && !safefs.IsMissing(hostErr):
		return nil
	case isDir(&own) && isDir(&host):
		return p.checkDir(parent, dir, name, kind == overlayfs.Opaque)
	case isDir(&own) && known != nil && known.Dir:
		if err := p.followRemoval(parent, dir, name); err != nil || hostErr != nil {
			return err
		}
		return p.check(parent, dir, name)
	case hostErr != nil && isDir(&own):
		p.set(parent, base, nil)
		return nil
	case hostErr != nil:
		return p.drop(parent, dir, base)
	}
	now := &record{Host: stamp{host.Ino, host.Size, host.Ctim.Nano()}, Redacted: redacted}
	if known != nil {
		now.Redacted = known.Redacted
	}
	if isDir(&host) {
		now.Host, now.watches = p.stampCovered(name)
	}
	stale := p.isStale(known, now.Host, dir, name)
	if p.set(parent, base, now); stale {
		return p.drop(parent, dir, base)
	}
	return nil
}

// isStale reports whether the host has changed what an entry hides.
func (p *pass) isStale(known *record, host stamp, dir *safefs.Dir, name string) bool {
	if p.hostWasLast[name] {
		return true
	} else if known != nil && known.Host != (stamp{}) {
		return known.Host != host
	}
	var own unix.Statx_t
	if unix.Statx(dir.FD(), path.Base(name), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_CTIME, &own) != nil {
		return false
	}
	// A rename keeps the time of birth, and a new link moves the time of change, so neither will do alone.
	placed := nanoseconds(own.Ctime)
	if own.Mask&unix.STATX_BTIME != 0 {
		placed = min(placed, max(nanoseconds(own.Btime), p.since))
	}
	return host.Changed > placed
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// checkDir descends into a directory that both sides have. An opaque one is merged with the host's once that changes.
func (p *pass) checkDir(parent *record, dir *safefs.Dir, name string, opaque bool) error {
	base := path.Base(name)
	below, err := dir.OpenDir(base)
	if err != nil {
		return err
	}
	defer below.Close()
	r := parent.Below[base]
	if r == nil || !r.Dir {
		earlier := r
		if r = (&record{Dir: true}); earlier != nil {
			r.Host = earlier.Host
		}
		p.set(parent, base, r)
	}
	var host stamp
	var watches []*watch
	if opaque {
		if host, watches = p.stampCovered(name); p.isStale(r, host, dir, name) {
			events().remove(watches)
			host, watches, p.dropped, err = stamp{}, nil, true, clearOpaque(below)
		}
	}
	r.Host, p.recorded = host, p.recorded || r.Host != host
	err = errors.Join(err, p.scan(r, below, name))
	r.watches = append(r.watches, watches...)
	return err
}

// followRemoval drops the copies from a directory that the host has removed. What only commands wrote there stays.
func (p *pass) followRemoval(parent *record, dir *safefs.Dir, name string) error {
	base := path.Base(name)
	below, err := dir.OpenDir(base)
	if err != nil {
		return err
	}
	defer below.Close()
	if err := p.scan(parent.Below[base], below, name); err != nil {
		return err
	}
	p.set(parent, base, nil)
	p.dropped = unix.Unlinkat(dir.FD(), base, unix.AT_REMOVEDIR) == nil || p.dropped
	return nil
}

// stampCovered stamps and watches a directory of the host, none of which shows.
func (p *pass) stampCovered(name string) (latest stamp, watches []*watch) {
	left := mostCovered
	_ = filepath.WalkDir(path.Join(p.host, name), func(absolute string, entry fs.DirEntry, err error) error {
		if left--; left < 0 {
			return fs.SkipAll
		} else if err == nil && entry.IsDir() {
			watches = append(watches, p.watch(name, covered, absolute))
		}
		stat, _ := safefs.Lstat(absolute) // If it has gone, its directory has changed.
		latest.Changed = max(latest.Changed, stat.Ctim.Nano())
		return nil
	})
	return latest, watches
}

func (p *pass) drop(parent *record, dir *safefs.Dir, base string) error {
	p.dropped = true
	err := dir.RemoveAll(base)
	if err == nil {
		p.set(parent, base, nil)
	}
	return err
}

// set replaces a record, or removes it if next is nil.
func (p *pass) set(parent *record, base string, next *record) {
	earlier := parent.Below[base]
	if earlier != nil {
		earlier.unwatch()
	}
	if next == nil {
		p.recorded = p.recorded || earlier != nil
		delete(parent.Below, base)
		return
	}
	if parent.Below == nil {
		parent.Below = map[string]*record{}
	}
	p.recorded = p.recorded || earlier == nil || earlier.Host != next.Host || earlier.Dir != next.Dir
	parent.Below[base] = next
}
