package installs

import (
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/overlayfs"
)

// RootFor returns a directory that the host has, and from which a path in a cache is reached on one filesystem. That is home if it will do.
func (c Caches) RootFor(absolute, home string) string {
	layer, _ := c.Holding(absolute)
	root := layer.Root
	for safefs.FileType(root) != unix.S_IFDIR {
		root = path.Dir(root)
	}
	ofRoot, _ := safefs.Lstat(root)
	if ofHome, err := safefs.Lstat(home); err == nil && safefs.Within(root, home) && ofHome.Dev == ofRoot.Dev {
		return home
	}
	return root
}

// MakeUpper makes an empty upper for an overlay on root.
func MakeUpper(upper, root string) error {
	if err := os.Mkdir(upper, 0o700); err != nil {
		return err
	}
	dir, err := safefs.Open(upper)
	if err != nil {
		return err
	}
	defer dir.Close()
	return imitate(dir, root)
}

// Copy puts what commands have done at and below a path into upper, which is that of an overlay on root.
func (c Caches) Copy(absolute, root, upper string) error {
	from, err := c.open(path.Dir(absolute))
	if safefs.IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer from.Close()
	if _, err := from.Stat(path.Base(absolute)); safefs.IsMissing(err) {
		return nil
	}
	to, err := safefs.Open(upper)
	if err != nil {
		return err
	}
	defer to.Close()
	return c.descend(to, root, strings.Split(strings.TrimPrefix(absolute[len(root):], "/"), "/"), from)
}

// descend makes the directories on the way to an entry of from like the host's, and copies the entry.
func (c Caches) descend(to *safefs.Dir, dir string, steps []string, from *safefs.Dir) error {
	next := path.Join(dir, steps[0])
	if len(steps) == 1 {
		return c.copyEntry(from, to, next, false)
	}
	_, missing := to.Stat(steps[0])
	child, err := to.MkdirAll(steps[0])
	if err != nil {
		return err
	}
	defer child.Close()
	if err = c.descend(child, next, steps[1:], from); err != nil || missing == nil {
		return err
	}
	return imitate(child, next)
}

// imitate gives a directory of an upper the attributes of the host's, or the usual ones if the host has none.
func imitate(dir *safefs.Dir, absolute string) error {
	hosts, err := safefs.Open(absolute)
	if err != nil {
		return dir.Chmod(0o755)
	}
	defer hosts.Close()
	stat, err := hosts.Info()
	if err != nil {
		return err
	}
	return copyAttributes(&hosts.Node, stat, &dir.Node)
}

// copyEntry leaves out what the user has changed since commands did. whole means that the host's directory is being replaced.
func (c Caches) copyEntry(from, to *safefs.Dir, absolute string, whole bool) error {
	name := path.Base(absolute)
	kind, stat, err := overlayfs.Entry(from, name)
	hosts, _ := safefs.Lstat(absolute)
	switch {
	case err != nil, kind == overlayfs.Special, kind != overlayfs.Whiteout && c.isDisposable(absolute):
		return err
	case isDir(stat):
		// The overlay marks every new directory as opaque, but one that the host made later was never hidden.
		hides := kind == overlayfs.Opaque && isDir(hosts) && !born(unix.AT_FDCWD, absolute).After(born(from.FD(), name))
		return c.copyDir(from, to, absolute, hides, whole || hides)
	case !whole && hosts.Mode != 0 && changed(hosts).After(changed(stat)):
		return nil
	}
	if err := to.RemoveAll(name); err != nil {
		return err
	}
	switch {
	case kind == overlayfs.Whiteout:
		return to.Mknod(name, unix.S_IFCHR, 0)
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		return from.CopySymlink(name, to, name)
	}
	return from.CopyFile(name, to, name, func(source, copied *safefs.Node) error { return copyAttributes(source, stat, copied) })
}

func (c Caches) copyDir(from, to *safefs.Dir, absolute string, opaque, whole bool) error {
	name := path.Base(absolute)
	source, err := from.OpenDir(name)
	if err != nil {
		return err
	}
	defer source.Close()
	stat, err := source.Info()
	if err != nil {
		return err
	}
	dir, err := to.MkdirAll(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	err = overlayfs.Each(from, name, func(source *safefs.Dir, name string) error {
		return c.copyEntry(source, dir, path.Join(absolute, name), whole)
	})
	if err = errors.Join(err, copyAttributes(&source.Node, stat, &dir.Node)); err != nil || !opaque {
		return err
	}
	return os.NewSyscallError("setxattr", unix.Setxattr(dir.ProcPath(), "user.overlay.opaque", []byte("y"), 0))
}

func copyAttributes(from *safefs.Node, stat unix.Stat_t, to *safefs.Node) error {
	all, err := from.OwnXattrs()
	var xattrs []safefs.Xattr
	for _, xattr := range all {
		if !strings.HasPrefix(xattr.Name, "user.overlay.") {
			xattrs = append(xattrs, xattr)
		}
	}
	_ = to.Chown(stat.Uid, stat.Gid) // This fails for an ordinary user, whose namespace maps only one ID.
	return errors.Join(err, to.SetXattrs(xattrs), to.Chmod(stat.Mode&^unix.S_IFMT), to.SetTimes(stat.Atim, stat.Mtim))
}
