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

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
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
	name   string
	ledger Ledger
	// dirs has the controllers whose limit is the one given to Limit.
	dirs map[Controller]string
	made []string
	// With version 2, the command is in one cgroup: the one made for it, or its caller's.
	unified, callers string
	// With version 1, a command that has devices joins this cgroup.
	devices string
}

// NewGroup returns a group without creating any cgroup yet.
func NewGroup(name string, ledger Ledger) *Group {
	return &Group{name: name, ledger: ledger, dirs: map[Controller]string{}}
}

// Limit sets a controller's limit. It fails where the host gives this user no such cgroup.
func (g *Group) Limit(controller Controller, most int64) error {
	dir, err := g.dirFor(controller)
	if err != nil {
		return err
	}
	g.dirs[controller] = dir
	set := func(file string, value int64) error { return write(dir, file, strconv.FormatInt(value, 10)) }
	// Not every kernel counts swap.
	switch {
	case controller == Processes:
		return set("pids.max", most)
	case dir == g.unified:
		_ = set("memory.swap.max", 0)
		return set("memory.max", most)
	default:
		defer func() { _ = set("memory.memsw.limit_in_bytes", most) }()
		return set("memory.limit_in_bytes", most)
	}
}

func write(dir, file, value string) error {
	return os.WriteFile(path.Join(dir, file), []byte(value), 0)
}

// dirFor makes the group's directory for a controller, unless it has one.
func (g *Group) dirFor(controller Controller) (string, error) {
	parent, unified, err := findParent(controller)
	if err != nil || unified && g.unified != "" {
		return g.unified, err
	}
	dir := path.Join(parent, g.name)
	if err := g.create(dir); err != nil {
		return "", err
	}
	if unified {
		g.unified = dir
	}
	return dir, nil
}

func (g *Group) create(dir string) error {
	if err := g.ledger.note(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if !slices.Contains(g.made, dir) {
		g.made = append(g.made, dir)
	}
	return nil
}

// findParent returns the nearest cgroup, from this process's own upwards, below
// which one with the controller can be made and joined.
func findParent(controller Controller) (dir string, unified bool, err error) {
	own, err := membershipsOf("self")
	if err != nil {
		return "", false, err
	}
	for _, member := range own {
		if !member.unified() && !slices.Contains(member.controllers, string(controller)) {
			continue
		}
		for dir = member.dir; safefs.Within(dir, member.top); dir = path.Dir(dir) {
			handedDown, _ := os.ReadFile(dir + "/cgroup.subtree_control")
			if (!member.unified() || slices.Contains(strings.Fields(string(handedDown)), string(controller))) && unix.Access(dir, unix.W_OK) == nil && canMoveWithin(dir) {
				return dir, member.unified(), nil
			}
		}
	}
	return "", false, fmt.Errorf("no cgroup with the %s controller is yours to use", controller)
}

func canMoveWithin(dir string) bool { return unix.Access(dir+"/cgroup.procs", unix.W_OK) == nil }

// OpenProcs opens the files to which a process writes "0" to join the group.
func (g *Group) OpenProcs() (fds []int, err error) {
	for _, dir := range append(slices.Clone(g.made), g.callers, g.devices) {
		if dir == "" {
			continue
		}
		fd, err := unix.Open(dir+"/cgroup.procs", unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fds, err
		}
		fds = append(fds, fd)
	}
	return fds, nil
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
	for _, dir := range g.made {
		g.ledger.remove(dir)
	}
}
