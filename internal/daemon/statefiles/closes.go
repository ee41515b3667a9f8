package statefiles

import (
	"encoding/binary"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
)

// closes tells when the agent has closed a file that it was given. Its methods and callbacks run with mu locked.
type closes struct {
	mu      *sync.Mutex
	events  *os.File
	fd      int
	ending  bool
	watches map[int][]func()
}

func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// watch calls done once the file has been closed, and returns the file. After an error it is closed.
func (c *closes) watch(file *os.File, done func()) (*os.File, error) {
	id, err := 0, c.start()
	if err == nil {
		id, err = unix.InotifyAddWatch(c.fd, procPath(file), unix.IN_CLOSE_WRITE|unix.IN_ONESHOT)
	}
	if err != nil {
		_ = file.Close()
		done()
		return nil, err
	}
	c.watches[id] = append(c.watches[id], done)
	return file, nil
}

// afterWriters calls done once nobody has a file open for writing, which is usually at once.
func (c *closes) afterWriters(absolute string, done func()) {
	dir, err := safefs.Open(path.Dir(absolute))
	if err != nil {
		done()
		return
	}
	defer dir.Close()
	file, err := dir.OpenNode(path.Base(absolute), unix.S_IFREG)
	if err != nil {
		done()
		return
	}
	defer file.Close()
	id, err := unix.InotifyAddWatch(c.fd, file.ProcPath(), unix.IN_CLOSE_WRITE|unix.IN_ONESHOT)
	// The kernel tells of a close a moment before it stops counting that writer.
	for pause := 50 * time.Microsecond; file.HasWriter() && err == nil && !c.ending; pause *= 2 {
		if time.Sleep(pause); pause > 20*time.Millisecond {
			c.watches[id] = append(c.watches[id], func() { c.afterWriters(absolute, done) })
			return
		}
	}
	done()
}

func (c *closes) start() (err error) {
	if c.events != nil {
		return nil
	}
	if c.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return err
	}
	c.events, c.watches = os.NewFile(uintptr(c.fd), "inotify"), map[int][]func(){}
	raw, err := c.events.SyscallConn()
	if err != nil {
		return err
	}
	panics.Go(func() {
		_ = raw.Read(func(uintptr) bool { // This waits until the descriptor is closed.
			c.mu.Lock()
			defer c.mu.Unlock()
			c.catchUp()
			return false
		})
	})
	return nil
}

// catchUp settles what has been closed so far, so that the agent's next call finds it settled.
func (c *closes) catchUp() {
	for event := make([]byte, unix.SizeofInotifyEvent); c.events != nil; {
		if size, _ := unix.Read(c.fd, event); size < len(event) {
			return
		}
		c.settle(int(int32(binary.NativeEndian.Uint32(event))))
	}
}

func (c *closes) settle(id int) {
	due := c.watches[id]
	delete(c.watches, id)
	for _, done := range due {
		done()
	}
}

func (c *closes) end() {
	c.ending = true
	c.catchUp()
	for id := range c.watches {
		c.settle(id)
	}
	if events := c.events; events != nil {
		c.events = nil
		panics.Go(func() { _ = events.Close() }) // Closing waits for the reader, which may be waiting for the lock.
	}
}
