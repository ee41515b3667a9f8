package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/reader"
	"clawrun/sandbox/internal/tracing"
)

// Reader offers a staged command a faster start, for as long as it only reads: on a read-only view of one real root. The command
// moves to its overlay before it changes anything there, or runs other code than the host's own. Start may decline the offer.
type Reader struct {
	// Root must be the root of one of the overlays, and that overlay must hide nothing.
	Root string
	// Words are those of the command's text that may name files.
	Words []string
	// Reads reports whether the program in a file, whose path has no symlinks, only reads with these arguments.
	Reads func(file string, argv []string) bool
	// Moved is told what the command was about to do when it moved. With an error, the command is being killed.
	Moved func(cause string, err error)
}

// offerReadOnlyView adds the view to the command's mounts, if it may have one.
func (p *Process) offerReadOnlyView(spec *command.Spec) {
	s, offer := p.lease, p.work.Reader
	// A reader's user namespace would have a count of processes of its own.
	if offer == nil || len(spec.Argv) == 0 || s.CanGoLive() != nil || s.spec.Limits.Processes > 0 || !tracing.Possible(int(s.task.pid.Load())) {
		return
	}
	layered, direct := s.view.Writable()
	r := &reader.Reader{Root: offer.Root, Programs: reader.Programs{
		Reads: offer.Reads, Direct: slices.Concat(direct, s.spec.Files.Roots, protocol.ScratchDirs), Layered: layered, Alone: s.task.hasOneUser,
	}}
	r.Moved = func(cause string, err error) {
		if offer.Moved(cause, err); err != nil {
			p.Signal(unix.SIGKILL)
		}
	}
	differs, _ := s.Withheld()
	if differs = slices.Concat(differs, layered, protocol.ScratchDirs); s.Home() != "" {
		differs = append(differs, s.Home())
	}
	program := r.FirstProgram(reader.View{Namespace: s.namespace(), Differs: differs}, *spec, offer.Words)
	if program == "" {
		return
	}
	// After a failure, the command simply starts on its overlay.
	_ = s.task.views.WithHostMounts(func() error {
		bind, err := mounts.Clone(offer.Root, unix.S_IFDIR, mounts.Inert|unix.MOUNT_ATTR_RDONLY)
		if err != nil {
			return err
		} else if r.Bind, err = reader.MountOf(bind); err != nil {
			return unix.Close(bind)
		}
		p.made.Add(protocol.Place{Path: offer.Root}, bind)
		p.reader, spec.Program = r, program
		return nil
	})
}

func (t *Task) hasOneUser() bool {
	t.runtime.mu.Lock()
	defer t.runtime.mu.Unlock()
	return t.users == 1
}
