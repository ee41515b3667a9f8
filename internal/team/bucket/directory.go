package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// directory is a bucket in a directory that others write too. Only its own path is trusted, so no symlink below it is followed.
type directory string

// directoryPatience is how long one call waits for a network filesystem, whose system calls can block for ever.
const directoryPatience = 30 * time.Second

var errNotPlain = errors.New("it is not a plain file in plain directories; remove the symlink or special file from the store")

// within runs work on the open root. It stops waiting when the context ends or the filesystem hangs.
func within[T any](ctx context.Context, d directory, verb, name string, work func(ctx context.Context, root int) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, directoryPatience, errors.New("the filesystem does not answer; check its mount"))
	defer cancel()
	done := make(chan result, 1)
	go func() {
		root, err := unix.Open(string(d), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if errors.Is(err, fs.ErrPermission) {
			done <- result{err: err}
			return
		} else if err != nil {
			// Making it would hide a share that is not mounted, and wrapping the error would pass for a missing object.
			done <- result{err: errors.New("the store cannot be opened: " + err.Error() + "; mount it, or make it with mkdir")}
			return
		}
		defer closeFD(root)
		var r result
		if r.err = context.Cause(ctx); r.err == nil {
			r.value, r.err = work(ctx, root)
		}
		done <- r
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = context.Cause(ctx)
	}
	switch {
	case r.err == nil:
		return r.value, nil
	case errors.Is(r.err, unix.ELOOP), errors.Is(r.err, unix.ENOTDIR), errors.Is(r.err, unix.EISDIR):
		r.err = errNotPlain
	case errors.Is(r.err, fs.ErrPermission):
		r.err = fmt.Errorf("%w; to share the store, give all of it to a group that its users are in, with mode 2770 for its directories", r.err)
	}
	return r.value, fmt.Errorf("cannot %s %s: %w", verb, path.Join(string(d), name), r.err)
}

func closeFD(fd int) { _ = unix.Close(fd) } // Nothing was written through it.

func openBelow(dir int, unsafePath string, flags uint64) (int, error) {
	return unix.Openat2(dir, unsafePath, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS})
}

func openFolder(dir int, unsafePath string) (int, error) {
	return openBelow(dir, path.Clean(unsafePath), unix.O_RDONLY|unix.O_DIRECTORY)
}

func (d directory) Get(ctx context.Context, name string, limit int64) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return within(ctx, d, "read", name, func(_ context.Context, root int) ([]byte, error) {
		// Opening a device can have effects, so the type is checked through a descriptor that opens nothing.
		handle, err := openBelow(root, name, unix.O_PATH)
		if err != nil {
			return nil, err
		}
		defer closeFD(handle)
		var stat unix.Stat_t
		if err := unix.Fstat(handle, &stat); err != nil {
			return nil, err
		} else if stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return nil, errNotPlain
		}
		fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(handle), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		file := os.NewFile(uintptr(fd), name)
		data, err := readAtMost(file, stat.Size, limit)
		return data, errors.Join(err, file.Close())
	})
}

func (d directory) Put(ctx context.Context, name string, data []byte) error {
	if err := checkName(name); err != nil {
		return err
	}
	data = slices.Clone(data) // The write may outlive this call.
	_, err := within(ctx, d, "write", name, func(ctx context.Context, root int) (none struct{}, err error) {
		// What is made takes the root's mode, since one user's umask would lock the others out.
		var stat unix.Stat_t
		if err := unix.Fstat(root, &stat); err != nil {
			return none, err
		}
		dir, err := makeFolders(root, path.Dir(name), stat.Mode&0o3777)
		if err != nil {
			return none, err
		}
		defer closeFD(dir)
		return none, replace(ctx, dir, path.Base(name), data, 0o600|stat.Mode&0o044)
	})
	return err
}

func unfinishedName() string { return ".new-" + rand.Text() }

// makeFolders opens a folder, and makes what is missing on the way to it.
func makeFolders(root int, folder string, mode uint32) (int, error) {
	dir, err := openFolder(root, folder)
	if !errors.Is(err, unix.ENOENT) || folder == "." {
		return dir, err
	}
	parent, err := makeFolders(root, path.Dir(folder), mode)
	if err != nil {
		return -1, err
	}
	defer closeFD(parent)
	// The folder gets its name last, so that no other user finds it before it has its mode.
	temporary := unfinishedName()
	if err := unix.Mkdirat(parent, temporary, mode); err != nil {
		return -1, err
	}
	defer func() { _ = unix.Unlinkat(parent, temporary, unix.AT_REMOVEDIR) }() // It is gone after the rename.
	if dir, err = openFolder(parent, temporary); err != nil {
		return -1, err
	}
	defer closeFD(dir)
	var stat unix.Stat_t
	if unix.Fstat(dir, &stat) != nil || stat.Mode&0o3777 != mode {
		_ = unix.Fchmod(dir, mode) // Some shares have no modes.
	}
	err = unix.Renameat2(parent, temporary, parent, path.Base(folder), unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // NFS takes no flags.
		err = unix.Renameat(parent, temporary, parent, path.Base(folder))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return -1, err
	} else if err := unix.Fsync(parent); err != nil {
		return -1, err
	}
	return openFolder(parent, path.Base(folder))
}

// replace writes a file so that a reader, or a crash, finds the old content or the new.
func replace(ctx context.Context, dir int, name string, data []byte, mode uint32) error {
	var stat unix.Stat_t
	if unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return errNotPlain
	}
	temporary := unfinishedName()
	fd, err := unix.Openat(dir, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(data)
	// Some shares refuse both calls. The kernel's own clock is too coarse to tell two versions apart.
	_ = unix.Fchmod(fd, mode)
	now := unix.NsecToTimespec(time.Now().UnixNano())
	_ = unix.UtimesNanoAt(dir, temporary, []unix.Timespec{now, now}, unix.AT_SYMLINK_NOFOLLOW)
	// A write that was given up must not replace a later one.
	if err = errors.Join(err, file.Sync(), file.Close(), context.Cause(ctx)); err == nil {
		err = unix.Renameat(dir, temporary, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temporary, 0) // Listings leave it out, if it stays.
		return err
	}
	return unix.Fsync(dir)
}

func (d directory) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	_, err := within(ctx, d, "remove", name, func(_ context.Context, root int) (none struct{}, err error) {
		dir, err := openFolder(root, path.Dir(name))
		if err != nil {
			return none, err
		}
		defer closeFD(dir)
		if err := unix.Unlinkat(dir, path.Base(name), 0); err != nil {
			return none, err
		}
		return none, unix.Fsync(dir)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// List yields symlinks and special files too, so that Get can name them, and one of them does not stop a reader of the rest.
func (d directory) List(ctx context.Context, folder, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		prefix, err := folderPrefix(folder)
		if err != nil {
			yield(Object{}, err)
			return
		}
		left := mostListed
		var walk func(prefix string) bool
		walk = func(prefix string) bool {
			entries, err := within(ctx, d, "list", prefix, func(_ context.Context, root int) ([]Object, error) {
				return readFolder(root, prefix, after, &left)
			})
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				yield(Object{}, err)
				return false
			}
			for _, entry := range entries {
				if isFolder := strings.HasSuffix(entry.Name, "/"); isFolder && !walk(entry.Name) || !isFolder && !yield(entry, nil) {
					return false
				}
			}
			return true
		}
		walk(prefix)
	}
}

// readFolder returns one folder's entries that are or may hold names above after. A folder's name ends in a slash, which sorts it as S3 does.
func readFolder(root int, prefix, after string, left *int) (entries []Object, err error) {
	dir, err := openFolder(root, prefix)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(dir), prefix)
	defer func() { _ = file.Close() }() // It was only read.
	for {
		names, err := file.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b Object) int { return strings.Compare(a.Name, b.Name) })
			return entries, nil
		} else if err != nil {
			return nil, err
		} else if *left -= len(names); *left < 0 {
			return nil, errEndless
		}
		for _, base := range names {
			name := prefix + base
			if name+"/" < after && !strings.HasPrefix(after, name+"/") || !validName(name) {
				continue
			}
			var stat unix.Stat_t
			switch err := unix.Fstatat(dir, base, &stat, unix.AT_SYMLINK_NOFOLLOW); {
			case errors.Is(err, unix.ENOENT):
			case err != nil:
				return nil, err
			case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
				entries = append(entries, Object{Name: name + "/"})
			case name > after:
				entries = append(entries, Object{name, stat.Size, fmt.Sprintf("%x-%x-%x-%x", stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())})
			}
		}
	}
}
