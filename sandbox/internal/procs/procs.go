// Package procs finds a command's processes, by the mount that it alone has. A
// new session or namespace does not shed that.
package procs

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// Process is one of them. Its PID is the task's.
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

// List returns all that have it.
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
