package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The model is a disk that promises only what POSIX does: a file's content is safe
// once the file is synced, and a name once its directory is. It learns of syncs from
// the kernel, so a missing one shows whatever the code under test believes.

// node is one inode at one time.
type node struct {
	stat    unix.Stat_t
	data    []byte // or a symlink's target
	entries map[string]uint64
}

func (n node) is(fileType uint32) bool { return n.stat.Mode&unix.S_IFMT == fileType }

// image is a whole disk, by inode number.
type image map[uint64]node

type disk struct {
	dir     string
	mu      sync.Mutex
	durable image
	// held keeps inode numbers from being used again.
	held    map[uint64]int
	moments []moment
}

// moment is a time at which the power may fail.
type moment struct {
	durable, cached image
	acknowledged    bool
}

// read adds what is at a path, and all below it, to the image.
func (d *disk) read(path string, into image) (inode uint64) {
	var n node
	if unix.Lstat(path, &n.stat) != nil {
		return 0
	}
	if d.held[n.stat.Ino] == 0 {
		d.held[n.stat.Ino], _ = unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if target, err := os.Readlink(path); err == nil {
		n.data = []byte(target)
	} else if file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOATIME, 0); err == nil {
		names, _ := file.Readdirnames(-1)
		n.data, _ = io.ReadAll(file)
		_ = file.Close()
		n.entries = map[string]uint64{}
		for _, name := range names {
			if child := d.read(path+"/"+name, into); child != 0 {
				n.entries[name] = child
			}
		}
	}
	into[n.stat.Ino] = n
	return n.stat.Ino
}

// note adds a moment, and then makes durable the inode that fd has open, or with all, every one.
func (d *disk) note(fd int, all, acknowledged bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	cached := image{}
	d.read(d.dir, cached)
	for inode, n := range cached {
		if _, known := d.durable[inode]; !known {
			if n.entries = nil; n.is(unix.S_IFREG) {
				n.data = nil
			}
			d.durable[inode] = n
		}
	}
	d.moments = append(d.moments, moment{maps.Clone(d.durable), cached, acknowledged})
	var synced unix.Stat_t
	if all {
		maps.Copy(d.durable, cached)
	} else if unix.Fstat(fd, &synced) == nil && cached[synced.Ino].stat.Ino != 0 {
		d.durable[synced.Ino] = cached[synced.Ino]
	}
}

// fates say what becomes of an inode's unsynced changes.
var fates = map[string]func(durable, cached node) node{
	"all dropped": func(durable, _ node) node { return durable },
	"names dropped": func(durable, cached node) node {
		if durable.is(unix.S_IFDIR) {
			return durable
		}
		return cached
	},
	"content dropped": func(durable, cached node) node {
		if durable.is(unix.S_IFREG) {
			return durable
		}
		return cached
	},
	"content garbled": func(durable, cached node) node {
		if cached.is(unix.S_IFREG) && !bytes.Equal(durable.data, cached.data) {
			whole := 0
			if bytes.HasPrefix(cached.data, durable.data) {
				whole = len(durable.data)
			}
			whole += (len(cached.data) - whole) / 2
			cached.data = append(bytes.Clone(cached.data[:whole]), bytes.Repeat([]byte{0xa5}, len(cached.data)-whole)...)
		}
		return cached
	},
}

func (m moment) after(fate func(durable, cached node) node) image {
	left := maps.Clone(m.durable)
	for inode, cached := range m.cached {
		left[inode] = fate(m.durable[inode], cached)
	}
	return left
}

// lay replaces all in dir by the image. A file that is there already keeps its
// inode, since the store knows hard links by their numbers.
func (m image) lay(dir, spare string, root uint64) error {
	now := image{}
	d := disk{held: map[uint64]int{}}
	var salvage func(path string, inode uint64)
	salvage = func(path string, inode uint64) {
		if now[inode].is(unix.S_IFREG) && m[inode].is(unix.S_IFREG) {
			_ = os.Link(path, spare+"/"+strconv.FormatUint(inode, 10))
		}
		for name, child := range now[inode].entries {
			salvage(path+"/"+name, child)
		}
	}
	err := os.Mkdir(spare, 0o700)
	salvage(dir, d.read(dir, now))
	d.release()
	return errors.Join(err, os.RemoveAll(dir), m.make(dir, spare, root), os.RemoveAll(spare))
}

func (m image) make(path, spare string, inode uint64) (err error) {
	n := m[inode]
	switch kept := spare + "/" + strconv.FormatUint(inode, 10); {
	case n.is(unix.S_IFDIR):
		err = os.Mkdir(path, 0o700)
		for name, child := range n.entries {
			err = errors.Join(err, m.make(path+"/"+name, spare, child))
		}
	case n.is(unix.S_IFREG):
		err = errors.Join(os.WriteFile(kept, n.data, 0o600), os.Link(kept, path))
	case n.is(unix.S_IFLNK):
		err = os.Symlink(string(n.data), path)
	default:
		err = unix.Mknod(path, n.stat.Mode, int(n.stat.Rdev))
	}
	if !n.is(unix.S_IFLNK) {
		err = errors.Join(err, unix.Chmod(path, n.stat.Mode&^unix.S_IFMT))
	}
	return errors.Join(err, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{n.stat.Atim, n.stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW))
}

func (d *disk) release() {
	for _, fd := range d.held {
		_ = unix.Close(fd)
	}
}

// trapSyncs has every sync of this process, for good, go to synced instead of the disk.
func trapSyncs(t *testing.T, synced func(fd int, wholeVolume bool)) {
	t.Helper()
	const equals, returns = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: equals, K: unix.SYS_FSYNC, Jt: 3}, {Code: equals, K: unix.SYS_FDATASYNC, Jt: 2}, {Code: equals, K: unix.SYS_SYNCFS, Jt: 1},
		{Code: returns, K: unix.SECCOMP_RET_ALLOW}, {Code: returns, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if runtime.KeepAlive(filter); errno != 0 {
		t.Fatal(errno)
	}
	go func() {
		for {
			var call struct {
				id        uint64
				_         [2]uint32
				number, _ uint32
				_         uint64
				fd        uint64
				_         [5]uint64
			}
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno == 0 {
				synced(int(call.fd), call.number == unix.SYS_SYNCFS)
				_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&[3]uint64{call.id})))
			}
		}
	}()
}

// The power fails at every step, before every sync, and once the caller has been told that it is done.
func TestSweepPowerLossAtEveryStep(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	var modelled atomic.Pointer[disk]
	trapSyncs(t, func(fd int, wholeVolume bool) {
		if d := modelled.Load(); d != nil {
			d.note(fd, wholeVolume, false)
		}
	})
	for name, s := range scenarios {
		before, after, _ := s.trees(t)
		r := s.start(t)
		r.store.cleaning.Wait()
		r.store.trash.Wait()
		d := &disk{dir: r.dir, durable: image{}, held: map[uint64]int{}}
		root := d.read(r.dir, d.durable)
		modelled.Store(d)
		r.store.beforeStep = func(string) error { d.note(-1, false, false); return nil }
		if err := s.change(r); err != nil {
			t.Fatal(err)
		}
		d.note(-1, false, true)
		r.store.cleaning.Wait()
		r.store.trash.Wait()
		modelled.Store(nil)
		d.release()
		for i, m := range d.moments {
			fateNames := slices.Sorted(maps.Keys(fates))
			if testing.Short() {
				fateNames = fateNames[i%len(fates):][:1]
			}
			for _, fateName := range fateNames {
				t.Run(fmt.Sprintf("%s/moment %d/%s", name, i, fateName), func(t *testing.T) {
					r.t = t
					r.close()
					if err := m.after(fates[fateName]).lay(r.dir, r.dir+".spare", root); err != nil {
						t.Fatal(err)
					}
					if !s.wantWhole(r, before, after) && m.acknowledged {
						t.Fatal("what was acknowledged is lost")
					}
				})
			}
		}
		r.t = t
	}
}
