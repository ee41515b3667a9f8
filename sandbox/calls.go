package sandbox

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/fixup"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/internal/thread"
)

// answer decides on a call that the command's filter has held up.
func (p *Process) answer(call *supervisor.Call) supervisor.Answer {
	p.lastCalls.Delete(call.Thread())
	if p.reader != nil {
		if answer, answered := p.reader.Answer(p.root, call); answered {
			return answer
		}
	}
	if p.work.Live.watchesAppends() && call.EscapesAppend() {
		return p.work.Live.escapeAppend()
	}
	if answer, answered := p.redaction.answerRead(call); answered {
		return answer
	}
	if call.IsAboutSockets() {
		if err := p.checkSocketFile(call); err != nil {
			return supervisor.Result(err)
		} else if err := p.passGates(call); err != nil {
			return supervisor.Result(err)
		}
		return supervisor.WatchSockets(call, &p.attempts)
	}
	if p.work.Prompt != nil {
		if prompt, is := strings.CutPrefix(call.Opens(), command.PromptPath); is {
			status, line, _ := strings.Cut(prompt, "/")
			code, _ := strconv.Atoi(status)
			p.work.Prompt(line, code)
			return supervisor.Result(unix.ENOENT)
		}
	}
	access, err := p.root.Decode(call)
	if err == nil {
		p.reportOutside(access)
		if answer, answered := p.redaction.answer(call, access); answered {
			return answer
		}
	}
	switch {
	case err == nil && (p.proxied(access.Target) || p.proxied(access.Source)):
		return p.delegate(call, access)
	case err == nil && p.work.Live != nil:
		if answer, answered := p.openForTouch(call, access); answered {
			return answer
		}
		err = p.record(call, access)
	case err == nil:
		p.observe(access)
		err = p.fixUp(call, access)
	case p.work.Live == nil, errors.Is(err, unix.ENOTDIR):
		err = nil // The kernel can report the error: an overlay records any outcome, and the kernel knows which error comes first.
	}
	if done, is := errors.AsType[fixup.Done](err); is {
		return supervisor.Result(done.Err)
	} else if err != nil {
		return supervisor.Result(err)
	}
	if access.Endpoint && access.Target.Type() == 0 {
		p.lease.task.endpoints.Making(access.Target.Path)
	}
	return supervisor.Proceed
}

func (p *Process) fixUp(call *supervisor.Call, access supervisor.Access) error {
	// A fix-up may perform a rename or link for the caller, which is wrong if the caller is in a nested sandbox with other paths.
	if access.Target.Path == "" || (access.Kind == supervisor.Move || access.Kind == supervisor.Link) && !p.root.Has(call) {
		return nil
	}
	for _, overlay := range p.overlays {
		if err := overlay.Prepare(int(p.root), call, access); err != nil {
			return err
		}
	}
	return nil
}

func (p *Process) inRoots(place supervisor.Place) bool {
	return place.Path != "" && safefs.WithinAny(place.Path, p.lease.spec.Files.Roots)
}

// belongsToHost reports whether a place in the real roots is a socket or FIFO that no command of the task made.
func (p *Process) belongsToHost(place supervisor.Place) bool {
	return (place.Type() == unix.S_IFSOCK || place.Type() == unix.S_IFIFO) && p.inRoots(place) && !p.lease.task.endpoints.Has(place.Path)
}

func (p *Process) record(call *supervisor.Call, a supervisor.Access) error {
	recorder, target := p.work.Live.Recorder, a.Target.Path
	if !p.inRoots(a.Target) {
		return nil
	}
	p.lastCalls.Store(call.Thread(), lastCall{call, target, time.Now()})
	switch fileType := a.Target.Type(); a.Kind {
	case supervisor.Write:
		if p.belongsToHost(a.Target) && call.Number != unix.SYS_TRUNCATE { // The kernel itself refuses to truncate a socket or FIFO.
			return unix.ENXIO // The host's socket or FIFO must be unreachable, as it is through an overlay.
		}
		if fileType == unix.S_IFREG || fileType == 0 {
			return p.work.Live.recordWrite(call, target)
		}
	case supervisor.Create:
		return recorder.Create(target)
	case supervisor.Adjust:
		// git init changes the mode of its config to find out whether modes work.
		if err := recorder.Adjust(target, a.ByDescriptor); err != nil || a.Mode == nil || fileType != unix.S_IFREG || !slices.Contains(p.work.Live.ReadOnly, target) {
			return err
		}
		return onHost(target, func(dir *safefs.Dir, name string) error {
			file, err := dir.OpenNode(name, unix.S_IFREG)
			if err != nil {
				return err
			}
			defer file.Close()
			return file.Chmod(*a.Mode)
		})
	case supervisor.Link:
		return recorder.Link(a.Source.Path, target)
	case supervisor.Remove:
		if slices.Contains(p.lease.below.Dirs, target) {
			return unix.EBUSY // Without this, the kernel would remove an empty subvolume.
		}
		if err := recorder.Remove(target); err != nil {
			return err
		}
		if p.lease.task.endpoints.Removing(target); !safefs.WithinAny(target, p.work.Live.ReadOnly) {
			return nil
		}
		return onHost(target, func(dir *safefs.Dir, name string) error { return unix.Unlinkat(dir.FD(), name, int(a.Flags)) })
	case supervisor.Move:
		return p.move(a)
	case supervisor.Nothing, supervisor.Lock:
	}
	return nil
}

// onHost makes a call past the read-only mount, which only the command's view has.
func onHost(absolute string, call func(dir *safefs.Dir, name string) error) error {
	dir, err := safefs.Open(path.Dir(absolute))
	if err != nil {
		return err
	}
	defer dir.Close()
	return fixup.Done{Err: thread.WithoutCapabilities(func() error { return call(dir, path.Base(absolute)) })}
}

func (p *Process) move(a supervisor.Access) error {
	if !p.inRoots(a.Source) {
		return nil
	}
	// The kernel would let this process, which is in another namespace, move a mount point.
	dirs, _ := p.lease.MountsBelow()
	if slices.ContainsFunc(slices.Concat(dirs, p.lease.spec.Files.Roots), func(point string) bool {
		return safefs.Within(point, a.Source.Path) || safefs.Within(point, a.Target.Path)
	}) && a.Source.Path != a.Target.Path && !safefs.Within(a.Source.Path, a.Target.Path) && !safefs.Within(a.Target.Path, a.Source.Path) {
		return unix.EBUSY
	}
	err := p.work.Live.Recorder.Move(a.Source.Path, a.Target.Path, a.Flags&unix.RENAME_EXCHANGE != 0, func() error { return fixup.Rename(int(p.root), a) })
	if err == nil {
		p.lease.task.endpoints.Moved(a.Source.Path, a.Target.Path)
	}
	if err == nil && slices.ContainsFunc(p.work.Live.ReadOnly, func(name string) bool { return safefs.Within(name, a.Target.Path) }) {
		p.renewCovers()
	}
	return fixup.Done{Err: err}
}

// checkSocketFile records a socket that a live command binds in a root, and keeps it from the host's there.
func (p *Process) checkSocketFile(call *supervisor.Call) error {
	if p.work.Live == nil {
		return nil
	}
	written := call.SocketFile()
	if written == "" {
		return nil
	}
	binds := call.Number == unix.SYS_BIND
	place, err := p.root.Resolve(call, "cwd", written, !binds)
	switch {
	case err != nil:
		return err
	case binds && place.Type() == 0 && p.inRoots(place):
		p.lease.task.endpoints.Making(place.Path)
		return p.record(call, supervisor.Access{Kind: supervisor.Create, Target: place})
	case !binds && (p.belongsToHost(place) || place.Type() == unix.S_IFSOCK && p.proxied(place)):
		p.attempts.ConnectingUnix(place.Path)
		return unix.ECONNREFUSED
	}
	return nil
}

type lastCall struct {
	*supervisor.Call
	path string
	at   time.Time
}

// UnderWay returns the paths of a live command's calls that were allowed to proceed, and may not have finished.
func (p *Process) UnderWay() (paths []string) {
	for caller, last := range p.lastCalls.Range {
		// A thread that is busy elsewhere looks the same as one that has yet to be run.
		if last := last.(lastCall); last.MayBeUnfinished(time.Since(last.at) < time.Second) {
			paths = append(paths, last.path)
		} else {
			p.lastCalls.CompareAndDelete(caller, last)
		}
	}
	return paths
}
