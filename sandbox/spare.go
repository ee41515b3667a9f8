package sandbox

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
)

// patience bounds the waits for init that only tidying depends on.
const patience = time.Second

type initConn = ipc.Conn[protocol.Order, protocol.Report]

// spares is what a task makes between commands, so that the next staged one need not wait for it.
type spares struct {
	mu    sync.Mutex
	layer *spareLayer
	// standby leads to a child of init that waits in a copy of the view.
	standby *initConn
}

// spareLayer is an overlay on a root, in which nothing has been looked up that could go stale.
type spareLayer struct {
	Overlay
	dir, id string
	mount   int
	// The overlay keeps the owner and mode that its root had when it was mounted.
	lower, upper identity
}

type identity struct {
	mount, inode uint64
	uid, gid     uint32
	mode         uint16
}

// identify returns the zero identity for a missing path.
func identify(absolute string) identity {
	var stat unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, absolute, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &stat)
	return identity{stat.Mnt_id, stat.Ino, stat.Uid, stat.Gid, stat.Mode}
}

// SpareLayer returns a directory whose "upper" and "work" are empty and already mounted on the first root, or "".
// The caller may rename it. If it passes those two to Prepare, the command does not wait for that mount.
func (s *Lease) SpareLayer() string {
	spares, roots := &s.task.spares, s.spec.Files.Roots
	spares.mu.Lock()
	defer spares.mu.Unlock()
	if s.spare != nil || spares.layer == nil {
		return ""
	}
	s.spare, spares.layer = spares.layer, nil
	if len(roots) == 0 || roots[0] != s.spare.Root || identify(roots[0]) != s.spare.lower {
		return ""
	}
	return s.spare.dir
}

// takeSpare hands over the spare layer's mount, if this overlay is that layer.
func (s *Lease) takeSpare(overlay Overlay) (mount int, id string, is bool) {
	spare := s.spare
	if spare == nil || spare.mount < 0 || overlay.Root != spare.Root || identify(overlay.Upper).inode != spare.upper.inode || safefs.FileType(spare.dir) != 0 {
		return -1, "", false
	}
	mount, spare.mount = spare.mount, -1
	return mount, spare.id, true
}

// makeSpareLayer makes an overlay like the last command's, unless there is one.
func (t *Task) makeSpareLayer(like Overlay) {
	t.spares.mu.Lock()
	defer t.spares.mu.Unlock()
	lower := identify(like.Root)
	// The upper of someone else's root is given other attributes than the root has.
	own := !like.UserXattr || int(lower.uid) == os.Geteuid() && int(lower.gid) == os.Getegid()
	if t.spares.layer != nil || lower.mode&unix.S_IFMT != unix.S_IFDIR || !own {
		return
	}
	l := &spareLayer{Overlay: like, id: fmt.Sprintf("%016x", rand.Uint64()), mount: -1, lower: lower}
	l.dir = filepath.Join(t.dir, "layer-"+l.id)
	l.Upper, l.Work = filepath.Join(l.dir, "upper"), filepath.Join(l.dir, "work")
	err := l.makeDirs()
	if err == nil {
		err = t.views.WithHostMounts(func() (err error) {
			l.mount, err = l.Overlay.mount(l.id)
			return err
		})
	}
	if err != nil { // The next command mounts its own overlay, and reports what is wrong.
		l.close()
		return
	}
	mounts.OpenWork(l.Work)
	// The store would remove this attribute while the command waits. Only a second mount would read it.
	for _, name := range []string{"user.overlay.uuid", "trusted.overlay.uuid"} {
		_ = unix.Removexattr(l.Upper, name)
	}
	l.upper, t.spares.layer = identify(l.Upper), l
}

func (l *spareLayer) makeDirs() error {
	for _, dir := range []string{l.dir, l.Upper, l.Work} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	if err := os.Chown(l.Upper, int(l.lower.uid), int(l.lower.gid)); err != nil {
		return err
	}
	return unix.Chmod(l.Upper, uint32(l.lower.mode&^unix.S_IFMT))
}

func (l *spareLayer) close() {
	if l == nil {
		return
	}
	if l.mount >= 0 {
		ipc.CloseAll([]int{l.mount})
	}
	if err := safefs.RemoveTree(l.dir); err != nil && !os.IsNotExist(err) {
		slog.Warn("cannot remove a spare layer", "error", err)
	}
}

// standBy has init fork the next command's process. Call it only while the task runs nothing, since a command would see that process.
func (t *Task) standBy(view int) {
	t.spares.mu.Lock()
	defer t.spares.mu.Unlock()
	if t.spares.standby != nil {
		return
	}
	conn, err := t.dialInit()
	if err != nil {
		return
	}
	if conn.Send(protocol.Order{Standby: true}, view) != nil {
		conn.Close()
		return
	}
	t.spares.standby = conn
}

// commandSocket returns the connection on which to launch a command. Init ends a standby that does not fit it.
func (t *Task) commandSocket() (*initConn, error) {
	t.spares.mu.Lock()
	conn := t.spares.standby
	t.spares.standby = nil
	t.spares.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	return t.dialInit()
}

// dialInit leaves it to the first use of the connection to find that init is gone.
func (t *Task) dialInit() (*initConn, error) {
	ends, err := ipc.Pair()
	if err != nil {
		return nil, err
	}
	_ = t.init.Send(protocol.Setup{}, ends[1])
	ipc.CloseAll(ends[1:])
	return ipc.NewConn[protocol.Order, protocol.Report](ends[0]), nil
}

// drop returns once the spares hold no mount any more.
func (s *spares) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.standby != nil {
		dismiss(s.standby)
	}
	s.layer.close()
	s.layer, s.standby = nil, nil
}

// dismiss has init let go of what it keeps for a connection, and waits until it has.
func dismiss(conn *initConn) {
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(patience))
	_ = conn.Send(protocol.Order{})
	for {
		if _, _, err := conn.Receive(); err != nil {
			return
		}
	}
}
