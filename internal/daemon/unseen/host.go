package unseen

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"clawrun/internal/format/shellparse"
)

// process has only the names of a process. Its other arguments may hold secrets, which a command could guess letter by letter if they were matched.
type process struct {
	pid    int
	isUser bool     // isUser means that it belongs to the daemon's user.
	names  []string // names has the kernel's name for it, and its program's.
	script string   // script is the file or module that an interpreter runs.
}

// processes lists the processes that descend from a task's init, and all others.
func processes(proc string, init int) (own, foreign []process) {
	const kernelThread = 0x00200000
	fs, err := procfs.NewFS(proc)
	if err != nil {
		return nil, nil
	}
	all, _ := fs.AllProcs() // With no list, there is nothing to explain.
	var found []process
	parents := map[int]int{}
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || stat.State == "Z" || stat.Flags&kernelThread != 0 {
			continue
		}
		argv, _ := p.CmdLine()
		status, err := p.NewStatus()
		next := process{pid: p.PID, isUser: err == nil && status.UIDs[0] == uint64(os.Getuid()), names: []string{stat.Comm}}
		// A program that sets its own title leaves all its arguments in the first.
		if words := strings.Fields(strings.Join(argv, " ")); len(words) > 0 {
			next.names, next.script = append(next.names, path.Base(words[0])), scriptOf(words)
		}
		found, parents[p.PID] = append(found, next), stat.PPID
	}
	for _, p := range found {
		ancestor := p.pid
		for steps := 0; ancestor != init && ancestor != 0 && steps < len(found); steps++ {
			ancestor = parents[ancestor]
		}
		if ancestor == init {
			own = append(own, p)
		} else {
			foreign = append(foreign, p)
		}
	}
	return own, foreign
}

// scriptOf returns the name of what an interpreter runs, or "". It stops at an option, whose value could be anything.
func scriptOf(argv []string) string {
	if len(argv) < 2 || !shellparse.Interprets(argv[0]) {
		return ""
	}
	for _, word := range argv[1:] {
		if !strings.HasPrefix(word, "-") {
			return path.Base(word)
		} else if word != "-m" && word != "-u" && !strings.Contains(word, "=") {
			break
		}
	}
	return ""
}

// isCalled reports whether a word is one of the process's names, or how one starts, as brave is for brave-browser.
// The word must end where a part of the name does, so that names cannot be spelled out.
func (p process) isCalled(word string, scripts bool) bool {
	matches := func(name string) bool {
		rest, starts := strings.CutPrefix(strings.ToLower(name), strings.ToLower(word))
		return starts && (rest == "" || strings.ContainsAny(rest[:1], "-_.: ") || strings.Trim(rest, "0123456789.") == "")
	}
	return word != "" && (slices.ContainsFunc(p.names, matches) || scripts && matches(p.script))
}

// hostListens reports whether a TCP port has a listener in the daemon's network namespace.
func hostListens(proc string, port uint16) bool {
	const listening = 0x0a
	fs, err := procfs.NewFS(proc)
	if err != nil {
		return false
	}
	four, _ := fs.NetTCP() //nolint:staticcheck // The table is read only after a search for a port, so its speed does not matter.
	six, _ := fs.NetTCP6() //nolint:staticcheck // The same holds here. A host may have no IPv6.
	for _, socket := range slices.Concat(four, six) {
		if socket.St == listening && socket.LocalPort == uint64(port) {
			return true
		}
	}
	return false
}
