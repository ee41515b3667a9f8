package view

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/reach"
)

type pieceKind uint8

const (
	shown   pieceKind = iota // This is a read-only overlay on the host's directory.
	cache                    // This is an overlay on the host's directory, with a persistent upper.
	private                  // This is a persistent upper over an empty directory.
	bound                    // This is a read-only bind mount.
	shared                   // This is a writable bind mount.
	masked                   // This binds the view's own entry over a part of another bind mount.
	ofTask                   // This is a copy of the task's mount.
)

// piece is one mount of a view.
type piece struct {
	Kind         pieceKind
	Path, Source string // Source is a path on the host, or "".
	Type         uint32
	Mount        int
	Inode        uint64
	Gone         []string // These paths get a whiteout.
}

type file struct {
	Content string
	Mode    uint32
}

// plan is all that a view is made from. Equal plans give equal views.
type plan struct {
	Home   string // This is free of symlinks, or "" if there is none or it lies in a root.
	Pieces []piece
	Dirs   map[string]uint32 // The view creates these directories, with these modes.
	Links  map[string]string
	Files  map[string]file

	Sealed, Hidden, Patterns []string
	Redacted                 []string // These files had a secret taken out.
	Mirrored                 []string // These proxied files lie in a directory that was split.
	Masks                    map[string]Masks
}

type planner struct {
	plan
	*survey
	host     *Host
	table    *table
	files    reach.Files
	needed   []string // These are the home directory and the roots.
	readable []string
	writable []string // These are the caches.
	absent   []string // These files are to be redacted, but are missing or unreadable.
}

var taskDirs = []string{"/proc", "/dev", "/run", "/tmp", "/var/tmp"}

func makePlan(host *Host, mounts *table, files reach.Files) (*planner, error) {
	p := &planner{survey: newSurvey(), host: host, table: mounts, files: files, needed: slices.Clone(files.Roots)}
	p.Dirs, p.Links, p.Files, p.Masks = map[string]uint32{}, map[string]string{}, map[string]file{}, map[string]Masks{}
	home := ""
	if path.IsAbs(files.Home) {
		home = p.resolve(files.Home).Path
		p.needed = append(p.needed, home)
	}
	for _, name := range files.Readable {
		if found, allowed := p.granted(name); allowed && !safefs.WithinAny(found.Path, host.Sealed) {
			p.readable = append(append(p.readable, found.Links...), found.Path)
		}
	}
	if files.OwnRoots {
		p.readable = append(p.readable, files.Roots...)
	}
	p.findHidden()
	for _, root := range files.Roots {
		if hidden := p.hiddenBy(root); hidden != "" {
			return nil, fmt.Errorf("%s lies in %s, which the profile hides; work elsewhere, or run `clawrun allow path %[1]s` there", root, hidden)
		}
		p.Masks[root] = p.masks(root)
		p.addDir(root)
	}
	if home != "" && p.fileType(home) == unix.S_IFDIR && p.hiddenBy(home) == "" && !safefs.WithinAny(home, files.Roots) {
		p.Home = home
		p.addDir(home)
	}
	p.replaceSystemFiles()
	p.addProxied()
	p.addCaches(home)
	p.appendToSettings()
	p.adoptSSHSettings(home)
	for _, dir := range taskDirs {
		p.add(piece{Kind: ofTask, Path: dir, Source: dir, Type: unix.S_IFDIR})
	}
	p.split("/")
	if protocol.ScratchDirOf(home) != "" && !slices.Contains(protocol.ScratchDirs, home) {
		p.show(home)
	}
	for _, name := range p.readable {
		if p.inUnseenPlace(name) {
			p.show(name)
		}
	}
	p.addSockets()
	p.addDevices()
	p.finish()
	return p, nil
}

// granted resolves a path that gives access. A symlink that a command could have
// made must not choose what is given.
func (p *planner) granted(absolute string) (safefs.Resolution, bool) {
	found := p.resolve(absolute)
	return found, !found.Through(p.files.Roots) && !safefs.Within(found.Path, "/proc")
}

// hiddenBy returns the hidden path that a path lies in, unless a nearer one is readable.
func (p *planner) hiddenBy(absolute string) string {
	for dir := absolute; ; dir = path.Dir(dir) {
		if _, hidden := slices.BinarySearch(p.Hidden, dir); hidden {
			return dir
		}
		if dir == "/" || slices.Contains(p.readable, dir) {
			return ""
		}
	}
}

// inUnseenPlace reports whether the directory that holds a path is not the host's.
func (p *planner) inUnseenPlace(absolute string) bool {
	parent := path.Dir(absolute)
	return p.hiddenBy(parent) != "" || protocol.ScratchDirOf(parent) != "" || p.inPrivate(parent)
}

func (p *planner) inPrivate(absolute string) bool {
	return slices.ContainsFunc(p.Pieces, func(other piece) bool { return other.Kind == private && safefs.Within(absolute, other.Path) })
}

// replaceSystemFiles adapts the settings that would not work inside as they are.
func (p *planner) replaceSystemFiles() {
	hosts, _ := p.read(p.resolve("/etc/resolv.conf").Path)
	p.Files["/etc/resolv.conf"] = file{p.host.ResolvConf(string(hosts)), 0o644}
	for name, script := range p.files.Programs {
		p.Files[path.Join(p.resolve(path.Dir(name)).Path, path.Base(name))] = file{script, 0o755}
	}
	for name, content := range p.files.Secrets {
		p.addDir(path.Dir(name))
		p.Files[name] = file{content, 0o600}
	}
	for name, target := range p.files.Links {
		p.addDir(path.Dir(name))
		p.Links[name] = target
	}
}

func (p *planner) addCaches(home string) {
	place := func(name string) (safefs.Resolution, bool) {
		found, allowed := p.granted(name)
		return found, allowed && !safefs.Within(home, found.Path) && !safefs.WithinAny(found.Path, p.files.Roots) &&
			p.hiddenBy(found.Path) == "" && (found.Missing != "" || p.fileType(found.Path) == unix.S_IFDIR) &&
			(!safefs.WithinAny(found.Path, taskDirs) || p.files.RealCaches && safefs.WithinAny(path.Dir(found.Path), []string{"/tmp", "/var/tmp"}) || home != "" && safefs.Within(found.Path, home))
	}
	for _, name := range p.files.Private {
		if found, allowed := place(name); allowed && !slices.Contains(p.readable, found.Path) {
			p.add(piece{Kind: private, Path: found.Path, Type: unix.S_IFDIR})
		}
	}
	for i, name := range slices.Concat(p.files.Caches, p.files.Prefixes) {
		if found, allowed := place(name); allowed && (found.Missing == "" || i < len(p.files.Caches)) {
			p.writable = append(p.writable, found.Path)
		}
	}
	for _, dir := range p.writable {
		switch {
		case safefs.WithinAny(path.Dir(dir), p.writable):
		case p.fileType(dir) != 0:
			p.show(dir)
		default:
			p.add(piece{Kind: private, Path: dir, Type: unix.S_IFDIR})
		}
	}
}

// addProxied binds directories, since an overlay would give a file another identity than the descriptor from the proxy has.
func (p *planner) addProxied() {
	place := func(name string) (string, bool) {
		found, allowed := p.granted(name)
		return found.Path, allowed && p.hiddenBy(found.Path) == "" && p.fileType(found.Path) == unix.S_IFDIR &&
			!safefs.WithinAny(found.Path, p.files.Roots) && len(p.table.below(found.Path)) == 0
	}
	for _, name := range p.files.Layered {
		if dir, allowed := place(name); allowed {
			p.add(piece{Kind: cache, Path: dir, Source: dir, Type: unix.S_IFDIR})
		}
	}
	for _, name := range p.files.Proxied {
		if dir, allowed := place(name); allowed {
			p.add(piece{Kind: bound, Path: dir, Source: dir, Type: unix.S_IFDIR})
		}
	}
}

func (p *planner) addSockets() {
	for _, name := range p.files.Sockets {
		found, allowed := p.granted(name)
		if allowed && p.fileType(found.Path) == unix.S_IFSOCK && !safefs.WithinAny(found.Path, p.Sealed) {
			place := path.Join(p.resolve(path.Dir(name)).Path, path.Base(name))
			p.add(piece{Kind: bound, Path: place, Source: found.Path, Type: unix.S_IFSOCK})
		}
	}
}

// show gives the view what the host has at a path, unless it is a socket, FIFO or device.
func (p *planner) show(absolute string) {
	mount := p.table.holding(absolute)
	if _, replaced := p.Files[absolute]; replaced || p.hiddenBy(absolute) != "" || p.taken(absolute) ||
		mount.Mountpoint == absolute && !usable(mount) {
		return
	}
	if slices.Contains(p.files.Proxied, absolute) && p.fileType(absolute) == unix.S_IFREG {
		return // It is mirrored.
	}
	next := piece{Kind: bound, Path: absolute, Source: absolute, Type: p.fileType(absolute)}
	switch writable := safefs.WithinAny(absolute, p.writable); {
	case next.Type == unix.S_IFLNK:
		if target, err := os.Readlink(absolute); err == nil {
			p.addDir(path.Dir(absolute))
			p.Links[absolute] = target
		}
		return
	case next.Type == unix.S_IFREG, next.Type == unix.S_IFDIR && absolute == "/sys":
	case next.Type != unix.S_IFDIR:
		return
	case writable && p.files.RealCaches:
		next.Kind = shared
	case len(p.table.below(absolute)) > 0:
		p.split(absolute)
		return
	case writable:
		next.Kind = cache
	case !slices.Contains(socketless, mount.FSType):
		next.Kind = shown
	}
	p.add(next)
}

// split shows a directory entry by entry: an overlay cannot have mounts below it.
func (p *planner) split(dir string) {
	p.addDir(dir)
	var names []string
	for _, entry := range p.list(dir) {
		names = append(names, entry.Name())
	}
	// The user may be allowed through a directory without being allowed to list it.
	for _, known := range slices.Concat(p.needed, p.table.below(dir)) {
		if known != dir && safefs.Within(known, dir) {
			name, _, _ := strings.Cut(strings.TrimPrefix(known[len(dir):], "/"), "/")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		p.show(path.Join(dir, name))
	}
}

func (p *planner) taken(absolute string) bool {
	return slices.ContainsFunc(p.Pieces, func(other piece) bool { return other.Path == absolute })
}

func (p *planner) add(next piece) {
	if p.taken(next.Path) {
		return
	}
	if next.Source != "" && next.Kind != ofTask {
		next.Mount, next.Inode = p.table.holding(next.Source).ID, p.stat(next.Source).Ino
	}
	p.Pieces = append(p.Pieces, next)
	if next.Type == unix.S_IFDIR {
		p.addDir(next.Path)
	} else {
		p.addDir(path.Dir(next.Path))
	}
}

func (p *planner) addDir(dir string) {
	for ; p.Dirs[dir] == 0; dir = path.Dir(dir) {
		if p.Dirs[dir] = p.stat(dir).Mode; p.fileType(dir) != unix.S_IFDIR {
			p.Dirs[dir] = unix.S_IFDIR | 0o755
		}
	}
}

// finish puts the pieces in the order of mounting, and hides what each would show.
func (p *planner) finish() {
	for name := range p.Files {
		p.addDir(path.Dir(name))
	}
	for _, name := range p.files.Proxied {
		_, replaced := p.Files[name]
		if p.holderOf(name) == "" && p.Dirs[path.Dir(name)] != 0 && p.hiddenBy(name) == "" && !replaced && !safefs.WithinAny(name, p.files.Roots) {
			p.Mirrored = append(p.Mirrored, name)
		}
	}
	gone := slices.Concat(p.Hidden, p.absent)
	for i, next := range p.Pieces {
		switch next.Kind {
		case shown, cache:
			p.Pieces[i].Gone = p.covering(next.Path, gone)
		case bound, shared:
			for _, hidden := range p.covering(next.Path, slices.Concat(p.Hidden, p.Redacted)) {
				if fileType := p.fileType(hidden); fileType == unix.S_IFDIR || fileType == unix.S_IFREG {
					p.add(piece{Kind: masked, Path: hidden, Type: fileType})
				}
			}
		}
	}
	slices.SortFunc(p.Pieces, func(a, b piece) int { return strings.Compare(a.Path, b.Path) })
}
