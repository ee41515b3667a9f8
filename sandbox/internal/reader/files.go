package reader

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/internal/tracing"
)

// openFiles opens on the overlay what processes have open on the bind.
type openFiles struct {
	*move
	// pairs has what has been opened so far. Processes that shared an offset must go on sharing it.
	pairs []pair
	owned []int
}

type pair struct {
	old, fresh int
	inode      uint64
}

func (f *openFiles) close() { ipc.CloseAll(f.owned) }

// counterpart takes over old, and returns the same on the overlay. It returns -1 for what is not on the bind, or has no path any more.
func (f *openFiles) counterpart(old int) (int, error) {
	f.owned = append(f.owned, old)
	var stat unix.Statx_t
	if err := unix.Statx(old, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &stat); err != nil {
		return -1, err
	}
	kind := stat.Mode & unix.S_IFMT
	if stat.Mnt_id != f.reader.Bind || stat.Nlink == 0 || kind != unix.S_IFREG && kind != unix.S_IFDIR && kind != unix.S_IFIFO {
		return -1, nil
	}
	for _, known := range f.pairs {
		if known.inode == stat.Ino && sharesOffset(known.old, old) {
			return known.fresh, nil
		}
	}
	own, err := unix.FcntlInt(uintptr(old), unix.F_GETFL, 0)
	if err != nil {
		return -1, err
	}
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", old)) // This starts at the mount, which is in no namespace now.
	if err != nil {
		return -1, err
	}
	// The kernel does not pass a descriptor with O_PATH, and without O_NONBLOCK a FIFO would wait for a writer.
	flags := own&(unix.O_DIRECTORY|unix.O_NOATIME) | unix.O_NONBLOCK | unix.O_CLOEXEC
	fresh, err := safefs.OpenAnyLength(f.view, path.Join(f.reader.Root, name), &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if safefs.IsMissing(err) {
		return -1, nil
	} else if err != nil {
		return -1, err
	}
	f.owned, f.pairs = append(f.owned, fresh), append(f.pairs, pair{old, fresh, stat.Ino})
	_, err = unix.FcntlInt(uintptr(fresh), unix.F_SETFL, own)
	if offset, _ := unix.Seek(old, 0, io.SeekCurrent); err == nil && offset > 0 && kind == unix.S_IFREG {
		_, err = unix.Seek(fresh, offset, io.SeekStart)
	}
	return fresh, err
}

// sharesOffset reports whether two descriptors come from one open. Their processes must not be using them.
func sharesOffset(a, b int) bool {
	at, err := unix.Seek(a, 0, io.SeekCurrent)
	if other, _ := unix.Seek(b, 0, io.SeekCurrent); err != nil || other != at {
		return false
	}
	moved, err := unix.Seek(a, at^1, io.SeekStart)
	other, _ := unix.Seek(b, 0, io.SeekCurrent)
	_, _ = unix.Seek(a, at, io.SeekStart) // It has just been there.
	return err == nil && other == moved
}

// descriptor is one of a process's that lies on the bind.
type descriptor struct{ number, flags int }

// isWalk tells a directory that a program is walking. That stays on the bind, since its offsets and its
// device number are different on the overlay, and a walker checks them. Only an exec could pass it on, and that closes it.
func (d descriptor) isWalk() bool {
	const both = unix.O_DIRECTORY | unix.O_CLOEXEC
	return d.flags&both == both
}

func (f *openFiles) descriptorsOf(proc string) (found []descriptor, err error) {
	entries, err := os.ReadDir(proc + "/fdinfo")
	for _, entry := range entries {
		info, err := os.ReadFile(proc + "/fdinfo/" + entry.Name())
		if err != nil {
			continue // A call that was under way in another thread has closed it.
		}
		var d descriptor
		var offset int64
		var mount uint64
		if _, err := fmt.Fscanf(strings.NewReader(string(info)), "pos: %d\nflags: %o\nmnt_id: %d", &offset, &d.flags, &mount); err != nil {
			return nil, err
		} else if mount == f.reader.Bind {
			d.number, _ = strconv.Atoi(entry.Name())
			found = append(found, d)
		}
	}
	return found, err
}

// carry gives a process its working directory and its descriptors on the overlay.
func (f *openFiles) carry(t *tracing.Thread) error {
	proc := "/proc/" + strconv.Itoa(t.ID)
	descriptors, err := f.descriptorsOf(proc)
	if err != nil {
		return err
	}
	dir, err := unix.Open(proc+"/cwd", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	mount, err := MountOf(dir)
	inside := mount == f.reader.Bind
	if err != nil || !inside && len(descriptors) == 0 {
		return errors.Join(err, unix.Close(dir))
	}
	// Only a trapped call can be given descriptors, so the process makes one.
	type outcome struct{ entersDir, staysOnBind bool }
	served := make(chan outcome, 1)
	f.expected.Store(t.ID, func(call *supervisor.Call) supervisor.Answer {
		var done outcome
		defer func() { served <- done }()
		fresh, err := f.counterpart(dir)
		stays, failure := f.replace(call, descriptors)
		if done = (outcome{fresh >= 0, stays || fresh < 0 && inside}); err != nil || failure != nil || fresh < 0 {
			return supervisor.Result(errors.Join(err, failure))
		}
		return call.Give(fresh, true)
	})
	given, err := t.Call(unix.SYS_FLOCK, ^uint64(0), 0)
	if _, unmade := f.expected.LoadAndDelete(t.ID); unmade {
		return errors.Join(err, unix.Close(dir))
	}
	// The handler must be through with the descriptors even if the process has been killed.
	done := <-served
	if done.staysOnBind && err == nil {
		// This keeps the programs that start after the move from reaching the bind through /proc.
		f.walks.Store(true)
		_, err = t.Call(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	}
	for _, number := range []uintptr{unix.SYS_FCHDIR, unix.SYS_CLOSE} {
		if err == nil && done.entersDir {
			_, err = t.Call(number, uint64(given), 0)
		}
	}
	return err
}

// replace reports whether any of the descriptors stays on the bind.
func (f *openFiles) replace(call *supervisor.Call, descriptors []descriptor) (stays bool, err error) {
	for _, d := range descriptors {
		if d.isWalk() {
			stays = true
			continue
		}
		old, err := call.Descriptor(uint64(d.number))
		if err != nil {
			return stays, err
		}
		fresh, err := f.counterpart(old)
		if err == nil && fresh >= 0 {
			err = call.Replace(d.number, fresh, d.flags&unix.O_CLOEXEC != 0)
		}
		if err != nil {
			return stays, err
		}
		stays = stays || fresh < 0
	}
	return stays, nil
}
