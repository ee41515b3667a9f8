package limits

import (
	"path"
	"slices"
	"strconv"
)

// AdmitDevices keeps a command out of the cgroup in which runc lets the task of the given
// init open only the standard devices. What limits this process's own devices still holds. Call it last.
func (g *Group) AdmitDevices(initPID int) error {
	own, err := membershipsOf("self")
	if err != nil {
		return err
	}
	tasks, err := membershipsOf(strconv.Itoa(initPID))
	if err != nil {
		return err
	}
	// Where runc could make no cgroup, the task is in this process's own.
	mine, task := overDevices(own), overDevices(tasks)
	switch {
	case mine.dir == task.dir || mine.dir == "" || task.dir == "":
		return nil
	case !task.unified():
		g.devices = mine.dir
		return nil
	case g.unified != "" || g.callers != "" || !canMoveWithin(path.Dir(task.dir)):
		return nil
	}
	// With version 2 the filter is a program on the task's cgroup, which one beside it does not have.
	dir := path.Join(path.Dir(task.dir), g.name)
	if err := g.create(dir); err != nil {
		return err
	}
	g.unified = dir
	return nil
}

// overDevices returns the cgroup that decides on devices: that of version 1 if there is one.
func overDevices(all []membership) membership {
	var found membership
	for _, member := range all {
		if slices.Contains(member.controllers, "devices") {
			return member
		} else if member.unified() {
			found = member
		}
	}
	return found
}
