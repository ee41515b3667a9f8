package sandbox

import (
	"bytes"
	"errors"
	"log/slog"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/covers"
	"clawrun/sandbox/internal/fixup"
	"clawrun/sandbox/internal/supervisor"
)

// Redactor chooses files in the roots that a live command sees, and edits, without their secrets.
// Its paths are absolute and free of symlinks. Its methods are called concurrently.
type Redactor interface {
	// Paths lists such files as exist.
	Paths() []string
	// Has reports whether a file at a path would be one. It is asked about each file that the command opens.
	Has(path string) bool
	// Show returns what the command sees of a file's content.
	Show(path string, content []byte) []byte
	// Keep returns the command's edit with the secrets back. original is nil if the file is missing.
	Keep(path string, original, edited []byte) ([]byte, error)
	// Failed is told why a change to such a file was not made. The cause may be ErrReveals.
	Failed(path string, cause error)
}

// ErrReveals means that a rename or link would give a redacted file a name under which its secrets could be read.
var ErrReveals = errors.New("its secrets could be read under the other name")

// redaction answers a live command's calls on redacted files. A mount covers each file with its copy, but the kernel drops a mount
// when the host replaces the file. So the command's opens are trapped too, and get the copy whatever is mounted at that moment.
// It is nil for a command with no Redactor.
type redaction struct {
	Redactor
	process *Process
	copies  *covers.Copies
}

func (p *Process) newRedaction() *redaction {
	r := &redaction{Redactor: p.work.Live.Redactor, process: p}
	r.copies = covers.NewCopies(r, p.lease.task.dir+"/redacted/"+p.id, p.mountNamespace)
	return r
}

// follow keeps the copies in step with the host's edits until the command ends.
func (r *redaction) follow() {
	p := r.process
	if r.copies.Watch(p.lease.spec.Files.Roots, p.gone, r.renew) != nil {
		every(tendPeriod, p.gone, r.renew)
	}
}

func (r *redaction) renew() {
	if err := r.copies.Renew(); err != nil {
		slog.Error("ended a live command, which could not be kept from a file's secrets", "op", r.process.id, "error", err)
		r.process.Signal(unix.SIGKILL)
	}
}

func (r *redaction) has(place supervisor.Place) bool {
	return r.process.inRoots(place) && r.Has(place.Path)
}

// exited saves what the command has written, before its exit is reported.
func (r *redaction) exited(last bool) {
	if r != nil && last {
		r.copies.Close()
	} else if r != nil {
		r.copies.Settle()
	}
}

// answerRead answers an open that only reads. Before any call, it saves the copies that the command has closed.
func (r *redaction) answerRead(call *supervisor.Call) (_ supervisor.Answer, answered bool) {
	if r == nil {
		return supervisor.Proceed, false
	}
	r.copies.Settle()
	a, isRead, err := r.process.root.DecodeRead(call)
	switch {
	case err != nil:
		return supervisor.Result(err), true
	case !isRead || !r.has(a.Target) || a.Target.Type() != unix.S_IFREG && a.Target.Type() != 0:
		return supervisor.Proceed, isRead
	case a.Flags&unix.O_PATH != 0:
		r.renew() // Such a descriptor cannot be given, and reading through it takes another open.
		return supervisor.Proceed, true
	}
	return r.open(call, a), true
}

// answer reports false for a call that changes no redacted file.
func (r *redaction) answer(call *supervisor.Call, a supervisor.Access) (_ supervisor.Answer, answered bool) {
	if r == nil {
		return supervisor.Proceed, false
	}
	recorder, isFile := r.process.work.Live.Recorder, a.Target.Type() == unix.S_IFREG
	var err error
	switch {
	case a.Kind == supervisor.Move && (r.reveals(a.Source, a.Target) || a.Flags&unix.RENAME_EXCHANGE != 0 && r.reveals(a.Target, a.Source)),
		a.Kind == supervisor.Link && r.has(a.Source) && a.Source.Type() == unix.S_IFREG:
		err = r.fail(a.Source.Path, ErrReveals)
	case !r.has(a.Target):
		return supervisor.Proceed, false
	case a.Kind == supervisor.Link:
		err = unix.EXDEV // The other name would show what the host later writes to this one.
	case a.Kind == supervisor.Move && a.Source.Type() == unix.S_IFREG:
		err = r.move(a)
	case a.Kind == supervisor.Write && (isFile || a.Target.Type() == 0), a.Kind == supervisor.Create && a.Flags&unix.O_EXCL != 0:
		return r.open(call, a), true
	case a.Kind == supervisor.Remove && isFile:
		if err = recorder.Remove(a.Target.Path); err == nil {
			r.remember(a.Target.Path)
			err = onHost(a.Target.Path, func(dir *safefs.Dir, name string) error { return unix.Unlinkat(dir.FD(), name, int(a.Flags)) })
		}
	case a.Kind == supervisor.Adjust && a.Mode != nil && isFile:
		if err = recorder.Adjust(a.Target.Path, false); err == nil {
			err = onHost(a.Target.Path, func(dir *safefs.Dir, name string) error { return setMode(dir, name, *a.Mode&0o777) })
			r.renew()
		}
	default:
		return supervisor.Proceed, false
	}
	return supervisor.Result(outcome(err)), true
}

// outcome returns the error of a call that has been made for the command.
func outcome(err error) error {
	if done, is := errors.AsType[fixup.Done](err); is {
		return done.Err
	}
	return err
}

func (r *redaction) fail(name string, cause error) error {
	r.Failed(name, cause)
	return unix.EPERM
}

// remember shows Keep a file that is about to go, since a program may remove a file and then write it again.
func (r *redaction) remember(name string) {
	if content, _, err := covers.ReadFile(name); err == nil {
		_, _ = r.Keep(name, content, content) // Nothing is written.
	}
}

// reveals reports whether a rename would take a redacted file to a path where it is not one.
func (r *redaction) reveals(from, to supervisor.Place) bool {
	if from.Type() != unix.S_IFDIR {
		return from.Type() == unix.S_IFREG && r.has(from) && !r.has(to)
	}
	return slices.ContainsFunc(r.Paths(), func(name string) bool { return safefs.Within(name, from.Path) && !r.Has(to.Path+name[len(from.Path):]) })
}

// open gives the command the copy. A new file is first made empty on the host.
func (r *redaction) open(call *supervisor.Call, a supervisor.Access) supervisor.Answer {
	name, details := a.Target.Path, supervisor.Details{Flags: int(a.Flags)}
	var err error
	if a.Kind != supervisor.Nothing {
		if details, err = call.Details(a); err == nil {
			err = r.prepareWrite(a, details)
		}
	}
	if err == nil && a.Target.Slash {
		err = unix.ENOTDIR
	}
	if err != nil {
		return supervisor.Result(err)
	}
	fd, err := r.copies.Open(name, details.Flags)
	if err != nil {
		return supervisor.Result(err)
	}
	defer func() { _ = unix.Close(fd) }()
	if a.Kind != supervisor.Nothing {
		go r.process.watch(r.awaitClose)
	}
	if details.Variant == supervisor.Truncating {
		return supervisor.Result(unix.Ftruncate(fd, details.Size))
	}
	return call.Give(fd, details.Flags&unix.O_CLOEXEC != 0)
}

// prepareWrite refuses at the open what would be refused at the close, as far as that is known.
func (r *redaction) prepareWrite(a supervisor.Access, details supervisor.Details) error {
	if err := r.process.work.Live.Recorder.Write(a.Target.Path); err != nil || a.Kind != supervisor.Create && a.Target.Type() != 0 {
		return err
	}
	file, err := (&Change{Kind: OpenFile, Path: a.Target.Path, Flags: details.Flags &^ unix.O_TRUNC, Mode: details.Mode}).Make()
	if err != nil {
		return err
	}
	return file.Close()
}

// awaitClose saves a write after which the command makes no other call. A close cannot be trapped.
func (r *redaction) awaitClose() {
	for pause := time.Millisecond; !r.copies.Settle(); pause = min(2*pause, tendPeriod) {
		select {
		case <-r.process.gone:
			return
		case <-time.After(pause):
		}
	}
}

// kept returns a real file's content, and what an edit makes of it.
func (r *redaction) kept(name string, edited []byte) (original, content []byte, err error) {
	if original, _, err = covers.ReadFile(name); err == nil || errors.Is(err, unix.ENOENT) {
		content, err = r.Keep(name, original, edited)
	}
	return original, content, err
}

// Save implements covers.Originals. It changes a real file in place, as the command would have.
func (r *redaction) Save(name string, edited []byte) error {
	original, content, err := r.kept(name, edited)
	if err != nil || bytes.Equal(original, content) {
		return err
	}
	// The file is opened first, so that a checkpoint in between sees a writer and goes on watching it.
	dir, err := safefs.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := dir.OpenForWriting(path.Base(name))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.process.work.Live.Recorder.Write(name); err != nil {
		return err
	}
	if _, err = file.WriteAt(content, 0); err != nil {
		_, _ = file.WriteAt(original, 0) // This needs no new space.
		content = original
	}
	return errors.Join(err, file.Truncate(int64(len(content))))
}

// move renames a file to a redacted path. It writes the target and removes the source, since the command may still
// have the source open, and a temporary file with the secrets could be read.
func (r *redaction) move(a supervisor.Access) error {
	source, target, recorder := a.Source.Path, a.Target.Path, r.process.work.Live.Recorder
	change := &Change{Kind: MoveEntry, Source: source, Path: target, Flags: int(a.Flags), process: r.process}
	switch {
	case !r.process.inRoots(a.Source):
		return unix.EXDEV
	case a.Flags&^unix.RENAME_NOREPLACE != 0:
		return unix.EINVAL
	case a.Flags != 0 && a.Target.Type() != 0:
		return unix.EEXIST
	case source == target:
		return nil
	}
	defer r.renew()
	var edited []byte
	var stat unix.Stat_t
	var err error
	if r.has(a.Source) {
		r.remember(source)
		edited, stat, err = covers.ReadFile(source)
	} else {
		edited, stat.Mode, err = change.ReadSource(a.Source.Stat.Size)
	}
	if err != nil {
		return err
	}
	_, content, err := r.kept(target, edited)
	if err != nil {
		return r.fail(target, err)
	}
	if r.has(a.Source) && bytes.Equal(content, edited) {
		return recorder.Move(source, target, false, func() error { _, err := change.Make(); return err })
	}
	if err := recorder.Remove(source); err != nil {
		return err
	}
	err = r.prepareWrite(a, supervisor.Details{Flags: unix.O_WRONLY | unix.O_CREAT, Mode: stat.Mode & 0o777})
	if err == nil {
		err = r.Save(target, edited)
	}
	if err != nil {
		return err
	}
	return onHost(source, func(dir *safefs.Dir, name string) error { return unix.Unlinkat(dir.FD(), name, 0) })
}
