package covers

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/thread"
)

// largest bounds a file that is read into memory. A larger one cannot be opened.
const largest = 16 << 20

// Originals is what Copies needs to know of the real files.
type Originals interface {
	// Paths lists those that exist.
	Paths() []string
	// Show returns what the command sees of a file's content.
	Show(absolute string, content []byte) []byte
	// Save gives a real file what the command wrote to its copy.
	Save(absolute string, written []byte) error
	// Failed is told why a write was not saved.
	Failed(absolute string, cause error)
}

// Copies covers files with redacted copies that the command can write to. It keeps each copy and its real file in step.
type Copies struct {
	originals     Originals
	dir           string
	findNamespace func() string
	// unsaved is set while a copy may have a write that its real file lacks.
	unsaved atomic.Bool

	mu    sync.Mutex
	files map[string]*copied
	root  int // This is the root of the command's view, or -1 unless the command is running.
}

type copied struct {
	name          string // This is where the copy is kept.
	inode, source uint64 // These are the copy's inode and the real file's.
	shown         []byte
	mode          uint32
	// opened is set once the command has opened the copy for writing.
	opened bool
}

// NewCopies keeps its copies in dir, which Close removes. findNamespace is as for Set.Renew.
func NewCopies(originals Originals, dir string, findNamespace func() string) *Copies {
	return &Copies{originals: originals, dir: dir, findNamespace: findNamespace, files: map[string]*copied{}, root: -1}
}

// Make adds the first covers to made. Call it on a thread that has the host's mounts.
func (c *Copies) Make(made *mounts.Detached) error {
	for _, name := range c.originals.Paths() {
		file, err := c.refresh(name)
		if err == nil && file != nil {
			err = file.mount(name, made)
		}
		if err != nil {
			return fmt.Errorf("cannot show %s without its secrets: %w", name, err)
		}
	}
	return nil
}

func (f *copied) mount(name string, made *mounts.Detached) error {
	mount, err := mounts.Clone(f.name, unix.S_IFREG, mounts.Inert)
	if err == nil {
		made.Add(protocol.Place{Path: name}, mount)
	}
	return err
}

// SetRoot gives the root of the command's view. Call it with -1 before that descriptor is closed.
func (c *Copies) SetRoot(root int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.root = root
}

// ReadFile returns a regular file's content and description, with no more rights than a command has.
func ReadFile(absolute string) (content []byte, stat unix.Stat_t, err error) {
	err = thread.WithoutCapabilities(func() error {
		file, err := safefs.OpenNode(absolute, unix.S_IFREG)
		if err != nil {
			return err
		}
		defer file.Close()
		if stat, err = file.Info(); err == nil {
			content, err = readAll(file)
		}
		return err
	})
	return content, stat, err
}

func readAll(file io.ReaderAt) ([]byte, error) {
	content, err := io.ReadAll(io.NewSectionReader(file, 0, largest+1))
	if len(content) > largest {
		return nil, unix.EFBIG
	}
	return content, err
}

// save passes on what the command has written, once it has closed the copy. It reports whether nothing is left to wait for.
func (c *Copies) save(name string, file *copied, evenIfOpen bool) bool {
	node, err := safefs.OpenNode(file.name, unix.S_IFREG)
	if err != nil {
		return true
	}
	defer node.Close()
	if file.opened && !evenIfOpen && node.HasWriter() {
		return false
	}
	file.opened = false
	written, err := readAll(node)
	if err == nil && !bytes.Equal(written, file.shown) {
		file.shown, err = written, c.originals.Save(name, written)
	}
	if err != nil {
		c.originals.Failed(name, err)
		file.source = 0 // The copy is made anew.
	}
	return true
}

// refresh brings a copy and its real file in step. There is no copy unless that is a regular file.
func (c *Copies) refresh(name string) (*copied, error) {
	file := c.files[name]
	if file != nil && !c.save(name, file, false) {
		return file, nil
	}
	stat, _ := safefs.Lstat(name)
	isFile := stat.Mode&unix.S_IFMT == unix.S_IFREG
	var shown []byte
	if content, opened, err := ReadFile(name); err == nil {
		shown, stat = c.originals.Show(name, content), opened
	} else {
		stat.Mode = 0 // What cannot be redacted cannot be read.
	}
	// A replaced file gets a new copy, so that readers and watchers of the old one fare as they would on the host.
	if file != nil && (!isFile || file.source != stat.Ino) {
		_ = os.Remove(file.name) // Close removes it otherwise.
		delete(c.files, name)
		file = nil
	}
	if !isFile {
		return nil, nil
	}
	isNew := file == nil
	if isNew {
		file = &copied{name: path.Join(c.dir, safefs.TemporaryName()), source: stat.Ino}
	}
	if isNew || !bytes.Equal(shown, file.shown) || file.mode != stat.Mode&0o777 {
		if err := file.fill(shown, stat); err != nil {
			return nil, err
		}
	}
	c.files[name] = file
	return file, nil
}

func (f *copied) fill(shown []byte, original unix.Stat_t) error {
	if err := os.MkdirAll(path.Dir(f.name), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var stat unix.Stat_t
	_, err = file.Write(shown)
	err = errors.Join(err, file.Truncate(int64(len(shown))), unix.Fchmod(int(file.Fd()), original.Mode&0o777),
		unix.UtimesNano(f.name, []unix.Timespec{original.Atim, original.Mtim}), unix.Fstat(int(file.Fd()), &stat))
	if err != nil {
		_ = os.Remove(f.name) // Half a copy must never be taken for the command's edit.
		f.source = 0
		return err
	}
	f.inode, f.shown, f.mode = stat.Ino, shown, original.Mode&0o777
	return nil
}

// find returns a handle on a copy by way of the command's view, or -1 if the view has lost that cover.
func (c *Copies) find(name string, file *copied) int {
	fd, err := safefs.OpenAnyLength(c.root, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return -1
	}
	var found unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO, &found) == nil && found.Ino == file.inode && found.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return fd
	}
	_ = unix.Close(fd)
	return -1
}

// renew refreshes one copy, and puts its cover back if the host has replaced the file.
func (c *Copies) renew(name string) (*copied, error) {
	file, err := c.refresh(name)
	if file == nil || c.root < 0 {
		return file, err
	} else if fd := c.find(name, file); fd >= 0 {
		return file, unix.Close(fd)
	}
	err = coverIn(c.findNamespace, func(made *mounts.Detached) error { return file.mount(name, made) })
	if safefs.IsMissing(err) {
		err = nil // The host is replacing the file again.
	}
	return file, err
}

// Renew brings every copy in step with its real file.
func (c *Copies) Renew() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.root < 0 {
		return nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(c.originals.Paths(), maps.Keys(c.files))))) {
		_, failure := c.renew(name)
		err = errors.Join(err, failure)
	}
	return err
}

// Open opens a file's copy for the command, never the real file. The flags are those of the call.
func (c *Copies) Open(name string, flags int) (fd int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, err := c.renew(name)
	if err != nil {
		return -1, err
	} else if file == nil {
		return -1, unix.ENOENT
	}
	handle := c.find(name, file)
	if handle < 0 {
		if handle, err = mounts.Open(file.name, unix.S_IFREG); err != nil {
			return -1, err
		}
	}
	defer ipc.CloseAll([]int{handle})
	const kept = unix.O_ACCMODE | unix.O_TRUNC | unix.O_APPEND | unix.O_SYNC | unix.O_DIRECTORY
	err = thread.WithoutCapabilities(func() (err error) {
		fd, err = unix.Open(fmt.Sprint("/proc/self/fd/", handle), flags&kept|unix.O_CLOEXEC, 0)
		return err
	})
	if err == nil && flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0 {
		file.opened = true
		c.unsaved.Store(true)
	}
	return fd, err
}

// Settle saves the copies that the command has written and closed. It reports whether none is still open.
func (c *Copies) Settle() (all bool) {
	if !c.unsaved.Load() {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	all = true
	for name, file := range c.files {
		if file.opened && !c.save(name, file, false) {
			all = false
		}
	}
	c.unsaved.Store(!all)
	return all
}

// Watch calls renew whenever the host may have changed a real file, as Set.Watch does.
func (c *Copies) Watch(roots []string, done <-chan struct{}, renew func()) error {
	names := func() []string {
		c.mu.Lock()
		defer c.mu.Unlock()
		known := slices.Collect(maps.Keys(c.files))
		for _, root := range roots {
			known = append(known, root+"/*")
		}
		return known
	}
	return watch(roots, names, replacements|unix.IN_CLOSE_WRITE|unix.IN_ATTRIB, done, renew)
}

// Close saves what is left, once the command has ended, and removes the copies.
func (c *Copies) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, file := range c.files {
		c.save(name, file, true)
	}
	c.root = -1
	clear(c.files)
	_ = os.RemoveAll(c.dir) // The task's directory is removed when the task ends.
}
