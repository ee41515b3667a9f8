// Package hostprocs reads the host's processes. It only looks.
package hostprocs

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"clawrun/sandbox/command"
)

// Process is one that is running.
type Process struct {
	PID, Parent int
	Cmdline     string
	started     string
}

func read(pid int, file string) string {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file) // The process may have ended.
	return string(text)
}

func load(pid int) (p Process, running bool) {
	stat := read(pid, "stat")
	end := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if end < 0 || len(fields) < 20 || fields[0] == "Z" {
		return p, false
	}
	p = Process{PID: pid, started: fields[19]}
	p.Parent, _ = strconv.Atoi(fields[1])
	p.Cmdline = strings.TrimSpace(strings.ReplaceAll(read(pid, "cmdline"), "\x00", " "))
	return p, true
}

// Running reports whether the process still runs, even if its PID has been reused.
func (p Process) Running() bool {
	now, running := load(p.PID)
	return running && now.started == p.started
}

// Table is all processes, by PID.
type Table map[int]Process

// List reads the table.
func List() Table {
	table := Table{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, running := load(pid); running {
				table[pid] = p
			}
		}
	}
	return table
}

func (t Table) descends(p Process, from func(Process) bool) bool {
	for steps := len(t); steps > 0 && p.PID != 0; steps-- {
		if p = t[p.Parent]; from(p) {
			return true
		}
	}
	return false
}

// InTask returns the process that has a PID in the namespace of an init.
func (t Table) InTask(init, inner int) (Process, bool) {
	for _, p := range t {
		if !t.descends(p, func(above Process) bool { return above.PID == init }) {
			continue
		}
		if own, depth := pidsOf(p.PID), len(pidsOf(init)); depth > 0 && len(own) == depth && own[depth-1] == strconv.Itoa(inner) {
			return p, true
		}
	}
	return Process{}, false
}

func pidsOf(pid int) []string {
	_, rest, _ := strings.Cut(read(pid, "status"), "\nNSpid:")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

var browserNames = []string{"brave", "brave-browser", "chrome", "chromium", "chromium-browser", "msedge", "firefox", "firefox-bin", "firefox-esr", "vivaldi-bin", "opera"}

// Browsers returns the main processes of those that run in no task.
func (t Table) Browsers() (found []Process) {
	for _, p := range t {
		program, _, _ := strings.Cut(p.Cmdline, " ")
		if slices.Contains(browserNames, path.Base(program)) && !strings.Contains(p.Cmdline, " --type=") && !strings.Contains(p.Cmdline, " -contentproc") &&
			!t.descends(p, func(above Process) bool { return above.Cmdline == command.InitPath }) {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b Process) int { return a.PID - b.PID })
	return found
}
