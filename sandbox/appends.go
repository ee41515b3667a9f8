package sandbox

import (
	"path"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/internal/thread"
)

// AppendRecorder can put off saving a file for as long as a live command can only add to it.
type AppendRecorder interface {
	// Append stands in for Recorder.Write, for a call that opens a file only to append.
	Append(path string) error
	// SaveAppended comes before a call that could change the old bytes of such a file.
	SaveAppended() error
}

// appendWatch knows whether a command's descriptors that append can still do nothing else.
type appendWatch struct {
	mu      sync.RWMutex
	escaped bool
}

func (l *Live) watchesAppends() bool { return l != nil && l.Appends != nil }

// escapeAppend takes the call to concern every file, now and later, since another thread can change what a descriptor's number stands for.
func (l *Live) escapeAppend() supervisor.Answer {
	l.appends.mu.Lock()
	defer l.appends.mu.Unlock()
	l.appends.escaped = true
	if err := l.Appends.SaveAppended(); err != nil {
		return supervisor.Result(err)
	}
	return supervisor.Proceed
}

// recordWrite records a call that opens a file for writing, or truncates it.
func (l *Live) recordWrite(call *supervisor.Call, absolute string) error {
	if flags, known := call.OpenFlags(); l.watchesAppends() && known && flags&(unix.O_ACCMODE|unix.O_APPEND|unix.O_TRUNC) == unix.O_WRONLY|unix.O_APPEND {
		l.appends.mu.RLock()
		defer l.appends.mu.RUnlock()
		if !l.appends.escaped {
			return l.Appends.Append(absolute)
		}
	}
	return l.Recorder.Write(absolute)
}

// openForTouch gives touch a descriptor that cannot write, so that a large file need not be saved. touch opens
// a file only to make it or to set its times, and a program that merely goes by that name can do no harm with it.
func (p *Process) openForTouch(call *supervisor.Call, a supervisor.Access) (_ supervisor.Answer, answered bool) {
	const touchFlags, large = unix.O_WRONLY | unix.O_CREAT | unix.O_NOCTTY | unix.O_NONBLOCK, 1 << 20
	flags, known := call.OpenFlags()
	if !known || flags&^(unix.O_CLOEXEC|unix.O_LARGEFILE) != touchFlags || a.Target.Type() != unix.S_IFREG || a.Target.Stat.Size < large ||
		a.Target.Stat.Nlink > 1 || a.Target.Slash || !p.inRoots(a.Target) || !p.root.Has(call) || call.Program() != "touch" {
		return supervisor.Proceed, false
	}
	dir, err := safefs.OpenIn(int(p.root), path.Dir(a.Target.Path))
	if err != nil {
		return supervisor.Proceed, false
	}
	defer dir.Close()
	fd := -1
	if thread.WithoutCapabilities(func() (err error) {
		fd, err = unix.Openat(dir.FD(), path.Base(a.Target.Path), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	}) != nil {
		return supervisor.Proceed, false
	}
	defer func() { _ = unix.Close(fd) }()
	var opened unix.Stat_t
	if unix.Fstat(fd, &opened) != nil || opened.Ino != a.Target.Stat.Ino || opened.Mode != a.Target.Stat.Mode {
		return supervisor.Proceed, false
	}
	return call.Give(fd, flags&unix.O_CLOEXEC != 0), true
}
