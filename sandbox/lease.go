package sandbox

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/layerdir"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/limits"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/submounts"
	"clawrun/sandbox/internal/view"
)

// Lease is one command's place in a task, with its view of the host.
type Lease struct {
	task  *Task
	spec  Spec
	view  *view.View
	home  *view.Home
	group *limits.Group
	below submounts.Set

	spare  *spareLayer
	staged *staging
	// unmounting is set if the command was reported as ended before its mounts had gone. Init hangs up once they have.
	unmounting *initConn
}

// staging is how a staged command was started. The next one is likely to need the same.
type staging struct {
	overlay Overlay
	plain   bool // It had no terminal and no cgroup.
}

func (t *Task) newLease(spec Spec, below submounts.Set) (*Lease, error) {
	current, err := t.views.Acquire(spec.Files)
	if failure := t.started(); failure != nil {
		if t.abandon(); err == nil {
			t.views.Release(current)
		}
		err = failure
	}
	if err != nil {
		t.release(nil)
		return nil, err
	}
	return &Lease{task: t, spec: spec, view: current, below: below}, nil
}

// Release ends the use of the task, and tidies up without making the caller wait.
func (s *Lease) Release() {
	s.task.release(func() {
		time.Sleep(time.Millisecond) // The pause lets the caller get its answer first.
		if s.unmounting != nil {
			dismiss(s.unmounting) // Until then, its mounts keep the view from forgetting what was looked up.
		}
		if s.group != nil {
			s.group.Remove()
		}
		s.spare.close()
		s.closeHome()
		s.task.views.Release(s.view)
		s.makeSpares()
		layerdir.Touch(s.task.caches)
	})
}

func (s *Lease) makeSpares() {
	if s.staged == nil || s.task.key.apart != "" || s.task.key.disposable {
		return
	}
	if s.staged.plain {
		s.task.views.IfIdle(s.task.standBy)
	}
	s.task.makeSpareLayer(s.staged.overlay)
}

// End is Release for a task's only lease. It returns once the task is gone.
func (s *Lease) End() {
	s.task.abandon()
	s.Release()
	<-s.task.stopped
}

// MountsBelow returns the directories that are mounts or subvolumes inside the roots. No
// overlay can cover a root that has one, and for a live command each is a root of its own.
func (s *Lease) MountsBelow() (dirs []string, some bool) {
	return s.below.Dirs, len(s.below.Dirs)+len(s.below.Files) > 0 || s.below.Obstacle != nil
}

// CanGoLive returns why no command of this lease's can be live, or nil.
func (s *Lease) CanGoLive() error {
	for _, root := range s.spec.Files.Roots {
		if root == "/" || slices.Contains(protocol.ScratchDirs, root) {
			return fmt.Errorf("%s holds the sockets of the whole machine; name a directory further down with --workspace", root)
		}
	}
	return s.below.Obstacle
}

// Task returns the task that the lease is in.
func (s *Lease) Task() *Task { return s.task }

// Masks says what must not show through the overlay on a root, relative to it:
// the paths to cover with whiteouts, and the patterns of those that are hidden.
func (s *Lease) Masks(root string) (covered, hidden []string) {
	masks := s.view.Masks(root)
	return masks.Covered, masks.Hidden
}

// Withheld returns the paths, free of symlinks, that are absent, and the files
// that are shown without some of their content.
func (s *Lease) Withheld() (hidden, redacted []string) { return s.view.Withheld() }

// Scratch returns where the task's own /tmp and /var/tmp lie on the host: below
// this directory, under those names. Commands can change all that is in them.
func (s *Lease) Scratch() string { return s.task.scratch }

// limit sets up the lease's limits, or refuses, and returns the open cgroup.procs files of its cgroups.
func (s *Lease) limit(spec *command.Spec, id string, live bool) ([]int, error) {
	wanted := s.spec.Limits
	for resource := len(spec.Limits); resource <= unix.RLIMIT_RTTIME; resource++ {
		spec.Limits = append(spec.Limits, syscall.Rlimit{})
		_ = syscall.Getrlimit(resource, &spec.Limits[resource]) // This fails only for an unknown resource.
	}
	lower := func(resource int, most int64) {
		spec.Limits = append([]syscall.Rlimit(nil), spec.Limits...)
		limit := &spec.Limits[resource]
		limit.Cur, limit.Max = min(limit.Cur, uint64(most)), min(limit.Max, uint64(most))
	}
	refuse := func(key string, cause error) error {
		return fmt.Errorf("the profile's limits.%s cannot be enforced here (%w); %s, or take the limit out of the profile", key, cause, s.cgroupRemedy())
	}
	s.group = limits.NewGroup(protocol.MountSource(id), s.task.runtime.cgroups())
	if wanted.Memory > 0 {
		if err := s.group.Limit(limits.Memory, wanted.Memory); err != nil {
			return nil, refuse("memory", err)
		}
	}
	if wanted.Processes > 0 {
		err := s.group.Limit(limits.Processes, int64(wanted.Processes))
		if err != nil && s.task.runtime.config.UID == 0 {
			return nil, refuse("processes", err) // There is no fallback for root, which the kernel exempts from RLIMIT_NPROC.
		} else if err != nil {
			lower(unix.RLIMIT_NPROC, int64(wanted.Processes)) // The kernel counts these in the task's user namespace.
		}
	}
	for _, unmet := range s.group.Inherit(s.spec.Caller, int(s.task.pid.Load())) {
		if unmet.Controller() != limits.Processes || s.task.runtime.config.UID == 0 {
			return nil, fmt.Errorf("the caller's cgroup has %s set to %s, which cannot be enforced on a command of this daemon (%w); "+
				"give that unit a CLAWRUN_HOME of its own, or %s", unmet.File, unmet.Value, unmet.Cause, s.cgroupRemedy())
		}
		lower(unix.RLIMIT_NPROC, int64(unmet.Amount))
	}
	if len(s.spec.Files.Devices) > 0 {
		if err := s.group.AdmitDevices(int(s.task.pid.Load())); err != nil {
			return nil, fmt.Errorf("the command cannot get a cgroup that admits its devices (%w); %s, or revoke them", err, s.cgroupRemedy())
		}
	}
	if wanted.Disk > 0 {
		lower(unix.RLIMIT_FSIZE, wanted.Disk+int64(os.Getpagesize()))
	}
	if live {
		lower(unix.RLIMIT_CORE, 0) // The kernel writes a core file without a system call that could be recorded.
	}
	return s.group.OpenProcs()
}

// cgroupRemedy ends by stopping the daemon, since a daemon stays in the cgroup that it started in.
func (s *Lease) cgroupRemedy() string {
	if _, err := os.Stat("/run/systemd/system"); err != nil || s.task.runtime.config.UID == 0 {
		return "run `clawrun stop` and start it again where it can write to /sys/fs/cgroup"
	}
	return "install dbus-user-session if it is missing, and run `sudo loginctl enable-linger $USER && clawrun stop`"
}

func (s *Lease) diskLimit(overlays []Overlay, start time.Time) limits.Disk {
	disk := limits.Disk{Dirs: []string{s.task.scratch, s.task.caches}, Since: start, Most: s.spec.Limits.Disk}
	if s.spec.Disposable {
		disk.Dirs = []string{s.task.dir}
	}
	for _, overlay := range overlays {
		disk.Dirs = append(disk.Dirs, overlay.Upper)
	}
	for _, layer := range s.HomeLayers() {
		disk.Dirs = append(disk.Dirs, layer.Upper)
	}
	return disk
}

// Slot is the released name of Lease.
//
// Deprecated: Use Lease.
type Slot = Lease
