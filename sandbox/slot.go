package sandbox

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/ipc"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/limits"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/internal/view"
)

// Slot is one command's place in a task, with its view of the host.
type Slot struct {
	task  *Task
	spec  Spec
	view  *view.View
	group *limits.Group
}

func (t *Task) newSlot(spec Spec) (*Slot, error) {
	current, err := t.views.Acquire(spec.Files)
	if err != nil {
		t.release()
		return nil, err
	}
	return &Slot{task: t, spec: spec, view: current}, nil
}

// Release ends the use of the task, and tidies up without making the caller wait.
func (s *Slot) Release() {
	s.task.runtime.ending.Go(func() {
		if s.group != nil {
			s.group.Remove()
		}
		s.task.views.Release(s.view)
		s.task.release()
	})
}

// Task returns the task that the slot is in.
func (s *Slot) Task() *Task { return s.task }

// Masks says what must not show through the overlay on a root, relative to it:
// the paths to cover with whiteouts, and the patterns of those that are hidden.
func (s *Slot) Masks(root string) (covered, hidden []string) {
	masks := s.view.Masks(root)
	return masks.Covered, masks.Hidden
}

// Withheld returns the paths, free of symlinks, that are absent, and the files
// that are shown without some of their content.
func (s *Slot) Withheld() (hidden, redacted []string) { return s.view.Withheld() }

// Scratch returns where the task's own /tmp and /var/tmp lie on the host: below
// this directory, under those names. Commands can change all that is in them.
func (s *Slot) Scratch() string { return s.task.scratchDir() }

// Overlay is an empty layer to mount over a root.
type Overlay struct {
	Root, Upper, Work string
	UserXattr         bool
}

// makeMounts makes the detached mounts that a command alone will have, and says
// where they go: its overlays or, if it has none, an empty token.
func makeMounts(id string, overlays []Overlay) (places []string, made []int, err error) {
	source := "source=" + protocol.MountSource(id)
	err = thread.WithOwnMounts(func() error {
		if len(overlays) == 0 {
			token, err := mounts.Create("tmpfs", unix.MOUNT_ATTR_RDONLY, source)
			places, made = []string{protocol.Token}, []int{token}
			return err
		}
		for _, overlay := range overlays {
			renames := "redirect_dir=on"
			if overlay.UserXattr {
				renames = "userxattr" // the kernel refuses the two together
			}
			mount, err := mounts.Overlay{Lowers: []string{overlay.Root}, Upper: overlay.Upper, Work: overlay.Work}.Create(source, renames)
			if err != nil {
				return fmt.Errorf("cannot mount an overlay on %s (%w); %s", overlay.Root, err, view.OverlayRemedy)
			}
			places, made = append(places, overlay.Root), append(made, mount)
		}
		return nil
	})
	if err != nil {
		ipc.CloseAll(made)
	}
	return places, made, err
}

// limit sets up the slot's limits, or refuses, and returns the doors of its cgroups.
func (s *Slot) limit(spec *command.Spec, id string) ([]int, error) {
	wanted := s.spec.Limits
	lower := func(resource int, most int64) {
		spec.Limits = append([]syscall.Rlimit(nil), spec.Limits...)
		limit := &spec.Limits[resource]
		limit.Cur, limit.Max = min(limit.Cur, uint64(most)), min(limit.Max, uint64(most))
	}
	refuse := func(key string, cause error) error {
		return fmt.Errorf("the profile's limits.%s cannot be enforced here (%w); run clawrun in a delegated cgroup, "+
			"as with `systemd-run --user --scope`, or take the limit out of the profile", key, cause)
	}
	s.group = limits.NewGroup(protocol.MountSource(id))
	if wanted.Memory > 0 {
		if err := s.group.Limit(limits.Memory, wanted.Memory); err != nil {
			return nil, refuse("memory", err)
		}
	}
	if wanted.Processes > 0 {
		err := s.group.Limit(limits.Processes, int64(wanted.Processes))
		if err != nil && s.task.runtime.config.UID == 0 {
			return nil, refuse("processes", err) // the kernel does not hold root to RLIMIT_NPROC
		} else if err != nil {
			lower(unix.RLIMIT_NPROC, int64(wanted.Processes)) // counted in the task's user namespace
		}
	}
	if wanted.Disk > 0 {
		lower(unix.RLIMIT_FSIZE, wanted.Disk+int64(os.Getpagesize()))
	}
	return s.group.Doors()
}

func (s *Slot) diskLimit(overlays []Overlay, start time.Time) limits.Disk {
	disk := limits.Disk{Dirs: []string{s.task.scratchDir(), s.task.cachesDir()}, Since: start, Most: s.spec.Limits.Disk}
	for _, overlay := range overlays {
		disk.Dirs = append(disk.Dirs, overlay.Upper)
	}
	return disk
}
