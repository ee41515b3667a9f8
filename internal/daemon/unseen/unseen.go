// Package unseen tells a command that what it looked for is on the host, out of its sight.
// It only explains, so it may guess from the command's words. It confirms what the command named, and adds nothing about the host.
package unseen

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/hint"
	"clawrun/sandbox/reach"
)

// Command is what is known of a command before it starts.
type Command struct {
	Commands [][]string // Commands are the simple commands of its text.
	Program  string     // Program is the first word, which is usually a shell.
	Getenv   func(name string) string
	Init     int       // Init is the host's PID of the task's first process.
	Jobs     []api.Job // Jobs are those of its task.
	IsRoot   bool
	Shows    func(dir string) bool // Shows reports whether its view has a directory.
	User     hint.User
}

// End is how a command ended.
type End struct {
	Code     int
	Denials  []reach.Denial
	Contacts []string
	Ports    []uint16 // Ports are those that it listened on.
}

// Search is a command that looks for something which may be on the host.
type Search struct {
	Command
	root string // root is where the host's files are.
	// own and foreign are the processes in the task and outside it, from before the command could end any.
	own, foreign []process
}

// A tool returns the line for one simple command, or "". rest has the commands after it.
type tool func(s *Search, argv []string, rest [][]string, end End) string

func toolNamed(name string) tool {
	switch name {
	case "pkill", "pgrep", "killall", "pidof":
		return (*Search).byName
	case "kill":
		return (*Search).kill
	case "ps":
		return (*Search).ps
	case "lsof", "fuser", "ss", "netstat":
		return (*Search).byPort
	case "systemctl", "loginctl":
		return (*Search).systemd
	case "journalctl":
		return (*Search).journal
	case "notify-send", "gsettings", "dbus-send", "gdbus", "xdotool", "wmctrl", "xclip", "xsel", "wl-copy", "wl-paste":
		return (*Search).desktop
	case "tmux", "screen":
		return (*Search).sessions
	case "crontab":
		return (*Search).crontab
	default:
		return nil
	}
}

// Looks reports whether one of the commands could be looking for something on the host. It makes no system call.
func Looks(commands [][]string) bool {
	return slices.ContainsFunc(commands, func(argv []string) bool { return toolNamed(argv[0]) != nil })
}

// Begin notes what is running. Call it before the command starts.
func Begin(command Command) *Search { return begin(command, "/") }

func begin(command Command, root string) *Search {
	s := &Search{Command: command, root: root}
	s.own, s.foreign = processes(path.Join(root, "proc"), command.Init)
	return s
}

// Explain returns one line, or "". last means that the line is about the end of the text, and so explains the exit status.
func (s *Search) Explain(end End) (line string, last bool) {
	for i, argv := range s.Commands {
		explain := toolNamed(argv[0])
		if explain == nil || !s.installed(argv[0]) || end.Code == 0 && len(s.Commands) == 1 && failsForNothing(argv[0]) {
			continue
		}
		rest := s.Commands[i+1:]
		if line := explain(s, argv, rest, end); line != "" {
			return line, !slices.ContainsFunc(rest, func(next []string) bool { return toolNamed(next[0]) == nil && !isGrep(next) })
		}
	}
	return "", false
}

// failsForNothing reports whether a tool's exit status shows that it found nothing.
func failsForNothing(name string) bool {
	return !slices.Contains([]string{"ss", "netstat", "journalctl", "gsettings", "systemctl"}, name)
}

func (s *Search) installed(name string) bool {
	return name == "kill" || slices.ContainsFunc(filepath.SplitList(s.Getenv("PATH")), func(dir string) bool { return s.has(path.Join(dir, name)) })
}

func (s *Search) has(name string) bool { return safefs.FileType(path.Join(s.root, name)) != 0 }

func (s *Search) hasEntries(dir string) bool {
	entries, _ := os.ReadDir(path.Join(s.root, dir))
	return len(entries) > 0
}
