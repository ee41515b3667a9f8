package taskinit

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/sandbox/internal/protocol"
)

// mountSource names a command's mount, which marks the processes that are its.
func mountSource(id string) string { return "clawrun-" + id }

// newMount makes the detached mount that a command alone will have, and says
// where it goes: the overlay or, without a workspace, an empty token.
func (t *task) newMount(launch *protocol.Launch) (mount int, place string, err error) {
	source := "source=" + mountSource(launch.ID)
	if t.Workspace == "" {
		mount, err = createMount("tmpfs", unix.MOUNT_ATTR_RDONLY, source)
		return mount, protocol.Token, err
	}
	if err := reclaim(t.Workspace); err != nil {
		return -1, "", err
	}
	// Layers go by descriptor, so no path needs escaping. A volatile overlay
	// skips a sync of the whole disk on unmount; the commit syncs what it keeps.
	// With metacopy or index on, the upper alone would not tell the whole change.
	options := []string{
		source, "lowerdir=" + t.lower.ProcPath(),
		"upperdir=" + t.layers.ProcPath() + "/" + launch.Overlay.Upper,
		"workdir=" + t.layers.ProcPath() + "/" + launch.Overlay.Work,
		"volatile", "index=off", "metacopy=off", "redirect_dir=on",
	}
	if launch.Overlay.UserXattr {
		options[len(options)-1] = "userxattr" // the kernel refuses the two together
	}
	if mount, err = createMount("overlay", 0, options...); err != nil {
		return -1, "", fmt.Errorf("cannot mount an overlay on %s (%w); set CLAWRUN_HOME to a directory on ext4, XFS, Btrfs or tmpfs, "+
			"and check that the kernel has overlayfs", t.Workspace, err)
	}
	return mount, t.Workspace, nil
}

func createMount(filesystem string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(filesystem, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(context) }()
	for _, option := range options {
		if key, value, hasValue := strings.Cut(option, "="); hasValue {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, withKernelMessage(context, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, withKernelMessage(context, err)
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOSUID)
}

func withKernelMessage(context int, cause error) error {
	message := make([]byte, 256)
	if n, err := unix.Read(context, message); err == nil && n > len("e ") {
		return fmt.Errorf("%w: %s", cause, strings.TrimSpace(string(message[len("e "):n])))
	}
	return cause
}

// mountWatch tells when a filesystem is gone from every namespace and no open
// file or mapping holds it. That, and nothing less, proves that no process can
// write through it any more.
type mountWatch struct {
	inotify int
	mu      sync.Mutex
	gone    map[int]chan struct{}
}

func startMountWatch() (*mountWatch, error) {
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot use inotify (%w), which the sysctl fs.inotify.max_user_instances limits", err)
	}
	w := &mountWatch{inotify: inotify, gone: map[int]chan struct{}{}}
	go w.read(os.NewFile(uintptr(inotify), "inotify"))
	return w, nil
}

func (w *mountWatch) watch(mount int) (<-chan struct{}, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch, err := unix.InotifyAddWatch(w.inotify, "/proc/self/fd/"+strconv.Itoa(mount), unix.IN_UNMOUNT)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the overlay (%w); raise the sysctl fs.inotify.max_user_watches", err)
	}
	w.gone[watch] = make(chan struct{})
	return w.gone[watch], nil
}

func (w *mountWatch) read(inotify *os.File) {
	buffer := make([]byte, 4096)
	for {
		n, err := inotify.Read(buffer)
		if err != nil {
			return
		}
		w.mu.Lock()
		// These events carry no name, so all have one size.
		for at := 0; at < n; at += unix.SizeofInotifyEvent {
			watch, mask := int(binary.NativeEndian.Uint32(buffer[at:])), binary.NativeEndian.Uint32(buffer[at+4:])
			if gone := w.gone[watch]; gone != nil && mask&unix.IN_UNMOUNT != 0 {
				close(gone)
				delete(w.gone, watch)
			}
		}
		w.mu.Unlock()
	}
}
