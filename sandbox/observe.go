package sandbox

import (
	"path"
	"sync"
	"time"

	"github.com/containerd/containerd/v2/pkg/kernelversion"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/supervisor"
)

// observe notes a staged command's appends and locks, just before the call is made.
func (p *Process) observe(a supervisor.Access) {
	name := a.Target.Path
	if !p.inRoots(a.Target) {
		p.noteMove(a)
		return
	}
	if a.Target.Type() == unix.S_IFREG {
		awaitTick(p.started)
	}
	p.announce(a)
	switch kind := int(a.Flags) &^ unix.LOCK_NB; {
	case a.Kind == supervisor.Write && a.Flags&unix.O_APPEND != 0:
		p.accesses.note(&p.accesses.Appended, name, true)
	case a.Kind == supervisor.Lock && (kind == unix.LOCK_SH || kind == unix.LOCK_EX):
		p.accesses.note(&p.accesses.Locks, name, kind == unix.LOCK_EX)
		if lockedOnHost(name, a.Target.Type(), kind) {
			p.accesses.note(&p.accesses.Contended, name, true)
		}
	}
}

func (p *Process) announce(a supervisor.Access) {
	isFile, appends := a.Target.Type() == unix.S_IFREG, a.Kind == supervisor.Write && a.Flags&unix.O_APPEND != 0
	if p.work.Changing == nil || !isFile && !appends || a.Kind != supervisor.Write && a.Kind != supervisor.Adjust && a.Kind != supervisor.Move {
		return
	}
	// The size of the copy tells where the command's own bytes begin. A file with several names is left to its fix-up.
	if appends && isFile && a.Target.Stat.Nlink == 1 && a.Target.Stat.Mode&unix.S_IWUSR != 0 && a.Flags&unix.O_TRUNC == 0 {
		if dir, err := safefs.OpenIn(int(p.root), path.Dir(a.Target.Path)); err == nil {
			defer dir.Close()
			if file, err := dir.OpenForWriting(path.Base(a.Target.Path)); err == nil {
				file.Close()
			}
		}
	}
	p.work.Changing(a.Target.Path, appends)
}

func lockedOnHost(absolute string, fileType uint32, kind int) bool {
	file, err := safefs.OpenNode(absolute, fileType)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.FlockWouldWait(kind)
}

// awaitTick returns once every write gets a change time after start. Before Linux 6.13,
// that time moves only with the clock's tick, and a write just after the overlay
// has copied a file could pass for one from before the command.
func awaitTick(start time.Time) {
	// The bound is for a clock that has been set back.
	for waited := 0; !hasFineTimes() && waited < 40; waited++ {
		var coarse unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &coarse) != nil || time.Unix(coarse.Unix()).After(start) {
			return
		}
		time.Sleep(time.Millisecond / 2)
	}
}

var hasFineTimes = sync.OnceValue(func() bool {
	fine, err := kernelversion.GreaterEqualThan(kernelversion.KernelVersion{Kernel: 6, Major: 13})
	return fine && err == nil
})
