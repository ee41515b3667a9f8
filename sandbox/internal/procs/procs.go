// Package procs finds a command's processes, by the mount that it alone has. A
// process keeps that mount even in a new session or namespace.
package procs

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// Process is one of a command's processes, with its PID inside the task.
type Process struct {
	PID  int
	Name string
}

// Has reports whether the process has the mount with this source. proc is the task's /proc.
func Has(proc string, pid int, source string) bool {
	mounts, _ := os.ReadFile(proc + "/" + strconv.Itoa(pid) + "/mountinfo")
	// Chromium's helpers chroot themselves to where no mount shows. They end with their parent.
	return bytes.Contains(mounts, []byte(" "+source+" "))
}

// List returns the processes that have the mount with this source.
func List(proc, source string) []Process {
	var found []Process
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && Has(proc, pid, source) {
			name, _ := os.ReadFile(proc + "/" + entry.Name() + "/comm")
			found = append(found, Process{pid, strings.TrimSpace(string(name))})
		}
	}
	return found
}
