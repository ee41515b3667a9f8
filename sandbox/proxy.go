package sandbox

import (
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/internal/thread"
)

// Proxy is a Recorder that also makes a live command's changes in reach.Files.Proxied. The command's own
// view of those paths is read-only, so a call that races the proxy fails.
type Proxy interface {
	// Covers reports whether a path is the proxy's to change.
	Covers(path string) bool
	// Perform returns the file that the command gets, if the change opens one.
	Perform(change *Change) (*os.File, error)
}

// ChangeKind says what a Change does.
type ChangeKind uint8

// The kinds of change.
const (
	OpenFile ChangeKind = iota
	MakeDir
	MakeSymlink
	RemoveEntry
	SetMode
	SetTimes
	LinkEntry
	MoveEntry
)

// Change is a call that waits for a Proxy. Its paths are absolute and free of symlinks.
type Change struct {
	Kind ChangeKind
	Path string
	// Source is what is moved or linked, or a symlink's text.
	Source string
	// Flags are those of open, unlinkat or renameat2.
	Flags int
	Mode  uint32

	times   []unix.Timespec
	process *Process
}

var changeKinds = map[supervisor.Variant]ChangeKind{
	supervisor.Opening: OpenFile, supervisor.Truncating: OpenFile, supervisor.MakingDir: MakeDir, supervisor.MakingSymlink: MakeSymlink,
	supervisor.SettingMode: SetMode, supervisor.SettingTimes: SetTimes,
}

// proxied reports whether a live command's proxy has a place.
func (p *Process) proxied(place supervisor.Place) bool {
	if len(p.lease.spec.Files.Proxied) == 0 || p.work.Live == nil || place.Path == "" {
		return false
	}
	proxy, is := p.work.Live.Recorder.(Proxy)
	return is && proxy.Covers(place.Path)
}

// delegate has the proxy answer a call.
func (p *Process) delegate(call *supervisor.Call, a supervisor.Access) supervisor.Answer {
	details, err := call.Details(a)
	if err != nil {
		return supervisor.Result(err)
	} else if !p.proxied(a.Target) {
		return supervisor.Result(unix.EXDEV)
	}
	change := &Change{Path: a.Target.Path, Source: a.Source.Path, Flags: int(a.Flags), Mode: details.Mode, times: details.Times, process: p}
	switch kind, known := changeKinds[details.Variant]; {
	case known:
		change.Kind, change.Flags, change.Source = kind, details.Flags, details.Target
	case a.Kind == supervisor.Remove:
		change.Kind = RemoveEntry
	case a.Kind == supervisor.Link:
		change.Kind, change.Flags = LinkEntry, 0
	case a.Kind == supervisor.Move:
		change.Kind = MoveEntry
	case a.Endpoint:
		return supervisor.Result(unix.EPERM)
	default:
		return supervisor.Proceed // Owners and extended attributes can be set only through a descriptor that is open for writing.
	}
	file, err := p.work.Live.Recorder.(Proxy).Perform(change)
	change.Show()
	if err != nil || file == nil {
		return supervisor.Result(err)
	}
	defer func() { _ = file.Close() }()
	if details.Variant == supervisor.Truncating {
		return supervisor.Result(file.Truncate(details.Size))
	}
	return call.Give(int(file.Fd()), details.Flags&unix.O_CLOEXEC != 0)
}

// Show lets the command see what the proxy has done, if that was after Perform returned.
func (c *Change) Show() {
	if c.process.lease.view.Forget(c.Path); c.Kind == MoveEntry && c.process.proxied(supervisor.Place{Path: c.Source}) {
		c.process.lease.view.Forget(c.Source)
	}
}

// Make carries the change out on the host, with the command's rights. It follows no symlink.
func (c *Change) Make() (file *os.File, err error) {
	dir, err := safefs.Open(path.Dir(c.Path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	from := dir
	if c.Kind == LinkEntry || c.Kind == MoveEntry {
		if from, err = safefs.Open(path.Dir(c.Source)); err != nil {
			return nil, err
		}
		defer from.Close()
	}
	err = thread.WithoutCapabilities(func() (err error) {
		switch name := path.Base(c.Path); c.Kind {
		case OpenFile:
			file, err = c.open(dir, name)
		case MakeDir:
			err = unix.Mkdirat(dir.FD(), name, c.Mode)
		case MakeSymlink:
			err = unix.Symlinkat(c.Source, dir.FD(), name)
		case RemoveEntry:
			err = unix.Unlinkat(dir.FD(), name, c.Flags)
		case SetMode:
			err = setMode(dir, name, c.Mode)
		case SetTimes:
			err = unix.UtimesNanoAt(dir.FD(), name, c.times, unix.AT_SYMLINK_NOFOLLOW)
		case LinkEntry:
			err = unix.Linkat(from.FD(), path.Base(c.Source), dir.FD(), name, 0)
		case MoveEntry:
			err = unix.Renameat2(from.FD(), path.Base(c.Source), dir.FD(), name, uint(c.Flags))
		}
		return err
	})
	return file, err
}

// open opens only a regular file, since any other descriptor of the host's would lead out of the sandbox.
func (c *Change) open(dir *safefs.Dir, name string) (*os.File, error) {
	const kept = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC | unix.O_APPEND | unix.O_SYNC
	if stat, err := dir.Stat(name); err == nil && c.Flags&unix.O_EXCL == 0 && stat.Mode&unix.S_IFMT != unix.S_IFREG && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil, unix.ENXIO
	}
	fd, err := unix.Openat(dir.FD(), name, c.Flags&kept|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, c.Mode)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), c.Path)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, unix.EISDIR
	}
	return file, nil
}

func setMode(dir *safefs.Dir, name string, mode uint32) error {
	stat, err := dir.Stat(name)
	if fileType := stat.Mode & unix.S_IFMT; err != nil {
		return err
	} else if fileType != unix.S_IFREG && fileType != unix.S_IFDIR {
		return unix.EPERM
	}
	node, err := dir.OpenNode(name, stat.Mode&unix.S_IFMT)
	if err != nil {
		return err
	}
	defer node.Close()
	return node.Chmod(mode)
}

// ReadSource returns the regular file that is to be moved or linked. It reads no more than most bytes.
func (c *Change) ReadSource(most int64) (content []byte, mode uint32, err error) {
	var dir *safefs.Dir
	if c.process.proxied(supervisor.Place{Path: c.Source}) {
		dir, err = safefs.Open(path.Dir(c.Source))
	} else {
		dir, err = safefs.OpenIn(int(c.process.root), path.Dir(c.Source))
	}
	if err != nil {
		return nil, 0, err
	}
	defer dir.Close()
	stat, err := dir.Stat(path.Base(c.Source))
	switch {
	case err != nil:
		return nil, 0, err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, 0, unix.EXDEV // Programs then copy it, entry by entry.
	case stat.Size > most:
		return nil, 0, unix.EFBIG
	}
	err = thread.WithoutCapabilities(func() error {
		node, err := dir.OpenNode(path.Base(c.Source), unix.S_IFREG)
		if err == nil {
			defer node.Close()
			content, err = io.ReadAll(io.NewSectionReader(node, 0, stat.Size))
		}
		return err
	})
	return content, stat.Mode & 0o777, err
}

// RemoveSource removes the source with the command's own view and rights, for one that is not the proxy's.
func (c *Change) RemoveSource() error {
	dir, err := safefs.OpenIn(int(c.process.root), path.Dir(c.Source))
	if err != nil {
		return err
	}
	defer dir.Close()
	return thread.WithoutCapabilities(func() error { return unix.Unlinkat(dir.FD(), path.Base(c.Source), 0) })
}
