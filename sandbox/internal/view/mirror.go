package view

import (
	"errors"
	"io"
	"log/slog"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Forget lets commands see at once what a proxy has changed at a path of the host's.
func (v *View) Forget(absolute string) {
	holder := v.plan.holderOf(absolute)
	for _, o := range v.overlays {
		if o.path == holder {
			o.refresh()
		}
	}
	if holder != "" || v.mirrors == nil {
		return
	}
	v.mirroring.Lock()
	defer v.mirroring.Unlock()
	// A program reads a file again once it has the lock beside it, so that must be fresh too.
	for _, name := range slices.Concat(v.plan.Mirrored, []string{absolute}) {
		if path.Dir(name) == path.Dir(absolute) {
			if err := v.mirror(name); err != nil {
				slog.Warn("a command may see an outdated file", "path", name, "error", err)
			}
		}
	}
}

// holderOf returns the path of the piece that shows a path, or "" if the view's own root does.
func (p plan) holderOf(absolute string) (holder string) {
	for _, next := range p.Pieces {
		if safefs.Within(absolute, next.Path) && len(next.Path) > len(holder) {
			holder = next.Path
		}
	}
	return holder
}

// mirror copies an entry into a directory that was split. A bind mount there would go on showing a file that has been replaced.
func (v *View) mirror(absolute string) error {
	dir, err := safefs.OpenIn(int(v.mirrors.Fd()), path.Dir(absolute))
	if err != nil {
		return err
	}
	defer dir.Close()
	name := path.Base(absolute)
	switch stat, _ := safefs.Lstat(absolute); stat.Mode & unix.S_IFMT {
	case 0:
		return dir.RemoveAll(name)
	case unix.S_IFDIR:
		_ = unix.Mkdirat(dir.FD(), name, stat.Mode&0o777) // The next call fails if it is not there.
		return unix.UtimesNanoAt(dir.FD(), name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
	case unix.S_IFREG:
		return copyInto(dir, absolute, stat)
	}
	return nil
}

func copyInto(dir *safefs.Dir, absolute string, stat unix.Stat_t) error {
	if own, _ := dir.Stat(path.Base(absolute)); own.Mtim == stat.Mtim && own.Size == stat.Size && own.Mode == stat.Mode && stat.Size > 1<<16 {
		return nil // Only a large file is worth the risk that two writes have one time.
	}
	source, err := safefs.OpenRegular(absolute)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil // The proxy has a lease on it, and tells when it has written.
	} else if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	temporary := safefs.TemporaryName()
	copied, err := dir.Create(temporary)
	if err != nil {
		return err
	}
	defer copied.Close()
	_, err = io.Copy(io.NewOffsetWriter(copied, 0), source)
	if err = errors.Join(err, copied.Chmod(stat.Mode&0o777), copied.SetTimes(stat.Atim, stat.Mtim)); err != nil {
		return errors.Join(err, dir.RemoveAll(temporary))
	}
	return dir.Replace(temporary, dir, path.Base(absolute))
}
