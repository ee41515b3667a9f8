package client

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/command"
)

// streams connects the command to the caller's descriptors. A descriptor of a
// host file would bypass the sandbox's mounts, so only pipes and connected unix
// sockets go as they are. Files are relayed through pipes, and a terminal through
// a private one. Stderr is always relayed, since its last lines help to explain a failure.
type streams struct {
	passed   []int
	relays   []*relay
	terminal *terminal
	ended    int // ended is an eventfd that becomes readable once the command has ended.
	running  sync.WaitGroup
	errors   tail
	files    []uint64 // files has the inodes of the regular files among the outputs.
}

func openStreams(spec *command.Spec) (*streams, error) {
	inherited, err := inheritedFDs()
	if err != nil {
		return nil, err
	}
	s := &streams{}
	var terminalFDs []int
	var stderr unix.Stat_t
	_ = unix.Fstat(2, &stderr) // The Go runtime has made sure that stderr is open.
	for _, fd := range inherited {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return nil, fmt.Errorf("inspect descriptor %d: %w", fd, err)
		}
		file := command.File{FD: fd}
		standard, fileType := fd <= 2, stat.Mode&unix.S_IFMT
		withErrors := fd > 0 && stat.Dev == stderr.Dev && stat.Ino == stderr.Ino
		switch {
		case !withErrors && (fileType == unix.S_IFIFO && isAnonymousPipe(fd) || fileType == unix.S_IFSOCK && standard && isConnectedUnixStream(fd)):
			s.passed = append(s.passed, fd)
		case fileType == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3):
			file.Source = command.Null
		case standard && IsTerminal(fd):
			file.Source, terminalFDs = command.OwnTerminal, append(terminalFDs, fd)
		case standard, fileType == unix.S_IFREG, fileType == unix.S_IFIFO:
			if err := s.relay(fd, &stat); err != nil {
				return nil, fmt.Errorf("relay descriptor %d: %w", fd, err)
			}
		default:
			continue // This is a directory, socket or device that the caller happens to have open.
		}
		spec.Files = append(spec.Files, file)
	}
	if len(s.passed) > ipc.MaxFDs {
		return nil, fmt.Errorf("%d descriptors are open, and at most %d can be passed on; close some before calling clawrun", len(s.passed), ipc.MaxFDs)
	}
	if len(terminalFDs) > 0 {
		if s.terminal, spec.Terminal, err = describeTerminal(terminalFDs); err != nil {
			return nil, fmt.Errorf("read the terminal's settings: %w", err)
		}
	}
	s.ended, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	return s, err
}

func inheritedFDs() ([]int, error) {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return nil, fmt.Errorf("%w; clawrun needs /proc mounted", err)
	}
	var fds []int
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	slices.Sort(fds)
	return fds, nil
}

func isAnonymousPipe(fd int) bool {
	var filesystem unix.Statfs_t
	return unix.Fstatfs(fd, &filesystem) == nil && filesystem.Type == unix.PIPEFS_MAGIC
}

// isConnectedUnixStream reports whether a socket is of the only kind that a command cannot reconnect elsewhere.
func isConnectedUnixStream(fd int) bool {
	peer, _ := unix.Getpeername(fd)
	_, isUnix := peer.(*unix.SockaddrUnix)
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	return isUnix && kind == unix.SOCK_STREAM
}

func (s *streams) relay(fd int, stat *unix.Stat_t) error {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	input := fd == 0 || fd > 2 && flags&unix.O_ACCMODE == unix.O_RDONLY
	// Two outputs to one file share a pipe, which keeps their writes in order.
	at := slices.IndexFunc(s.relays, func(r *relay) bool {
		return !input && !r.input && r.device == stat.Dev && r.inode == stat.Ino
	})
	if at < 0 {
		r, err := newRelay(fd, input, stat)
		if err != nil {
			return err
		}
		if at, s.relays = len(s.relays), append(s.relays, r); !input && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			s.files = append(s.files, stat.Ino)
		}
	}
	if s.passed = append(s.passed, s.relays[at].theirs); fd == 2 {
		s.relays[at].tail = &s.errors
	}
	return nil
}

func (s *streams) start() {
	for _, r := range s.relays {
		s.running.Go(func() { r.run(s.ended) })
	}
}

func (s *streams) whileSuspended(stop func()) {
	if s.terminal != nil {
		time.Sleep(20 * time.Millisecond) // This lets the command's last output, which restores the screen, come through.
		s.terminal.restore()
		defer s.terminal.resume()
	}
	stop()
}

func (s *streams) stillOpen() (outputs []output) {
	for _, r := range s.relays {
		if r.open {
			outputs = append(outputs, output{r.ours, r.fd})
		}
	}
	if t := s.terminal; t != nil && t.open {
		outputs = append(outputs, output{t.master, t.output})
	}
	return outputs
}

// finish delivers the last output, and reports any that was lost.
func (s *streams) finish(detached bool) error {
	_, err := unix.Write(s.ended, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	if err != nil {
		return err
	}
	s.running.Wait()
	if s.terminal != nil {
		s.terminal.restore()
	}
	if detached {
		if err := linger(s.stillOpen()); err != nil {
			return fmt.Errorf("the command ran, but the output of what it left running cannot be passed on (%w); redirect that to a file", err)
		}
	}
	for _, r := range s.relays {
		if r.err != nil && !errors.Is(r.err, unix.EPIPE) {
			return fmt.Errorf("the command ran, but descriptor %d failed it (%w); check the redirection", r.fd, r.err)
		}
	}
	return nil
}
