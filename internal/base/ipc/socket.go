package ipc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// atSocket calls use with a new socket and an address for path. The address
// goes through a directory descriptor, since sun_path holds only 108 bytes.
func atSocket(op, path string, use func(fd int, address unix.Sockaddr) error) (int, error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: op, Path: path, Err: err}
	}
	defer CloseAll([]int{dir})
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: op, Path: path, Err: err}
	}
	if err := use(fd, &unix.SockaddrUnix{Name: "/proc/self/fd/" + strconv.Itoa(dir) + "/" + filepath.Base(path)}); err != nil {
		CloseAll([]int{fd})
		return -1, &fs.PathError{Op: op, Path: path, Err: err}
	}
	return fd, nil
}

// Dial connects to the socket at path, and returns the descriptor.
func Dial(path string) (int, error) { return atSocket("connect to", path, unix.Connect) }

// Pair returns the two ends of a new connection.
func Pair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// Listener accepts connections at a path.
type Listener struct{ file *os.File }

// Listen binds path, replacing a socket left there.
func Listen(path string) (*Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	fd, err := atSocket("listen at", path, func(fd int, address unix.Sockaddr) error {
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		return errors.Join(unix.Listen(fd, unix.SOMAXCONN), unix.SetNonblock(fd, true))
	})
	if err != nil {
		return nil, err
	}
	return &Listener{os.NewFile(uintptr(fd), path)}, nil
}

// Accept waits for a connection, and returns its descriptor.
func (l *Listener) Accept() (conn int, err error) {
	raw, err := l.file.SyscallConn()
	if err != nil {
		return -1, err
	}
	if pollErr := raw.Read(func(fd uintptr) bool {
		conn, _, err = unix.Accept4(int(fd), unix.SOCK_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	}); pollErr != nil {
		return -1, pollErr
	}
	return conn, err
}

// Serve calls handle with each connection, until the listener is closed.
func (l *Listener) Serve(handle func(conn int)) {
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			handle(conn)
		case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ECONNABORTED):
			time.Sleep(10 * time.Millisecond)
		default:
			return
		}
	}
}

// Close stops listening, wakes Accept, and leaves the path in place.
func (l *Listener) Close() { _ = l.file.Close() }
