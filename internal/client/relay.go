package client

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// never is a descriptor that poll ignores.
const never = -1

// relay copies between one of the caller's files and a pipe that the command has.
type relay struct {
	fd            int
	input         bool
	device, inode uint64
	ours, theirs  int
	tail          *tail // tail is nil unless the end of the output is kept.
	open          bool  // open means that a job still has the other end of the pipe.
	err           error
}

// tail is the end of an output.
type tail struct{ last []byte }

func (t *tail) add(data []byte) {
	const size = 8 << 10
	if t != nil {
		data = data[max(0, len(data)-size):]
		t.last = append(t.last[max(0, len(t.last)+len(data)-size):], data...)
	}
}

func newRelay(fd int, input bool, stat *unix.Stat_t) (*relay, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	r := &relay{fd: fd, input: input, device: stat.Dev, inode: stat.Ino, ours: ends[0], theirs: ends[1]}
	if input {
		r.ours, r.theirs = r.theirs, r.ours
	}
	return r, unix.SetNonblock(r.ours, true)
}

func (r *relay) run(ended int) {
	if !r.input {
		_ = unix.Close(r.theirs)
		if r.open, r.err = drain(r.fd, r.ours, ended, r.tail.add); !r.open {
			_ = unix.Close(r.ours) // After a failure, this makes the command's next write fail too.
		}
		return
	}
	unsent, err := feed(r.ours, r.fd, ended, func() bool { return true }, nil)
	_ = unix.Close(r.ours)
	// nohup leaves stdin open for writing only, so EBADF means that there is no input, and is no error.
	if !errors.Is(err, io.EOF) && !errors.Is(err, unix.EBADF) {
		r.err = err
	}
	// Input that the command did not read is put back, for the caller's next command.
	_, _ = waitFor(readable(ended))
	if unread, err := unix.IoctlGetInt(r.theirs, unix.TIOCINQ); err == nil {
		_, _ = unix.Seek(r.fd, -int64(unread+unsent), io.SeekCurrent)
	}
}

func readable(fd int) unix.PollFd { return unix.PollFd{Fd: int32(fd), Events: unix.POLLIN} }

// waitFor returns the index of the first of fds that is ready.
func waitFor(fds ...unix.PollFd) (int, error) {
	for {
		if _, err := unix.Poll(fds, -1); err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		for i, fd := range fds {
			if fd.Revents != 0 {
				return i, nil
			}
		}
	}
}

// drain copies the command's output from the non-blocking source until its end,
// or until the command has ended and what it wrote is through. It reports whether
// the source is still open then.
func drain(destination, source, ended int, see func([]byte)) (open bool, err error) {
	// The final copy is bounded by a pipe's largest size, since a background job may never stop writing.
	buffer, budget := make([]byte, 64<<10), 1<<20
	for budget > 0 {
		first, err := waitFor(readable(ended), readable(source))
		if err != nil {
			return false, err
		}
		n, err := unix.Read(source, buffer)
		switch {
		case errors.Is(err, unix.EAGAIN) && first == 0:
			return true, nil
		case errors.Is(err, unix.EAGAIN):
		case n <= 0:
			return false, nil // A terminal reports its end as EIO.
		default:
			if see(buffer[:n]); first == 0 {
				budget -= n
			}
			if _, err := writeAll(destination, buffer[:n], never); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// feed copies input until the command ends or the source does, with io.EOF. It
// returns how many bytes it took and could not deliver.
func feed(destination, source, ended int, mayRead func() bool, see func([]byte)) (int, error) {
	buffer := make([]byte, 64<<10)
	for {
		if first, err := waitFor(readable(ended), readable(source)); err != nil || first == 0 {
			return 0, err
		} else if !mayRead() {
			continue
		}
		n, err := unix.Read(source, buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			if see != nil {
				see(buffer[:n])
			}
			if sent, err := writeAll(destination, buffer[:n], ended); sent < n {
				return n - sent, err
			}
		}
	}
}

// writeAll stops short without an error once ended is readable.
func writeAll(destination int, data []byte, ended int) (int, error) {
	sent := 0
	for sent < len(data) {
		n, err := unix.Write(destination, data[sent:])
		if errors.Is(err, unix.EAGAIN) {
			if first, err := waitFor(readable(ended), unix.PollFd{Fd: int32(destination), Events: unix.POLLOUT}); err != nil || first == 0 {
				return sent, err
			}
		} else if err != nil {
			return sent, err
		}
		sent += max(n, 0)
	}
	return sent, nil
}
