// Package limits bounds one command's memory, processes and disk.
package limits

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
)

// Controller is a cgroup controller.
type Controller string

// The controllers in use.
const (
	Memory    Controller = "memory"
	Processes Controller = "pids"
)

// Group is a command's own cgroup: one directory, or with version 1, one for each controller.
type Group struct {
	name string
	dirs map[Controller]string
}

// NewGroup makes nothing yet.
func NewGroup(name string) *Group { return &Group{name, map[Controller]string{}} }

// Limit sets a controller's limit. It fails where the host gives this user no such cgroup.
func (g *Group) Limit(controller Controller, most int64) error {
	parent, unified, err := findParent(controller)
	if err != nil {
		return err
	}
	dir := path.Join(parent, g.name)
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	g.dirs[controller] = dir
	set := func(file string, value int64) error {
		return os.WriteFile(path.Join(dir, file), strconv.AppendInt(nil, value, 10), 0)
	}
	// Not every kernel counts swap.
	switch {
	case controller == Processes:
		return set("pids.max", most)
	case unified:
		_ = set("memory.swap.max", 0)
		return set("memory.max", most)
	default:
		defer func() { _ = set("memory.memsw.limit_in_bytes", most) }()
		return set("memory.limit_in_bytes", most)
	}
}

// findParent returns the nearest cgroup, from this process's own upwards, below
// which one with the controller can be made and joined.
func findParent(controller Controller) (dir string, unified bool, err error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", false, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return "", false, err
	}
	names := func(list, separator string) bool {
		return slices.Contains(strings.Split(strings.TrimSpace(list), separator), string(controller))
	}
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, mount := range mounts {
			unified = mount.FSType == "cgroup2"
			if len(fields) < 3 || !safefs.Within(fields[2], mount.Root) || unified != (fields[1] == "") ||
				!unified && (!names(fields[1], ",") || !names(mount.VFSOptions, ",")) {
				continue
			}
			for dir = path.Join(mount.Mountpoint, strings.TrimPrefix(fields[2], mount.Root)); safefs.Within(dir, mount.Mountpoint); dir = path.Dir(dir) {
				handedDown, _ := os.ReadFile(dir + "/cgroup.subtree_control")
				if (!unified || names(string(handedDown), " ")) && unix.Access(dir, unix.W_OK) == nil && unix.Access(dir+"/cgroup.procs", unix.W_OK) == nil {
					return dir, unified, nil
				}
			}
		}
	}
	return "", false, fmt.Errorf("no cgroup with the %s controller is yours to use", controller)
}

// Doors opens the files to which a process writes "0" to join the group.
func (g *Group) Doors() (doors []int, err error) {
	for _, dir := range g.dirs {
		door, err := unix.Open(dir+"/cgroup.procs", unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return doors, err
		}
		doors = append(doors, door)
	}
	return doors, nil
}

// Hit reports whether a controller has killed or refused a process.
func (g *Group) Hit(controller Controller) bool {
	files, counter := []string{"pids.events"}, `(?m)^max [1-9]`
	if controller == Memory {
		files, counter = []string{"memory.events", "memory.oom_control"}, `(?m)^oom_kill [1-9]`
	}
	return g.dirs[controller] != "" && slices.ContainsFunc(files, func(file string) bool {
		events, _ := os.ReadFile(path.Join(g.dirs[controller], file))
		return regexp.MustCompile(counter).Match(events)
	})
}

// Remove deletes the group, once its last process has left.
func (g *Group) Remove() {
	for _, dir := range g.dirs {
		for tries := 0; errors.Is(unix.Rmdir(dir), unix.EBUSY) && tries < 100; tries++ {
			time.Sleep(10 * time.Millisecond)
		}
	}
}
