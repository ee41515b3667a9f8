package desktop

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"clawrun/internal/client"
)

// terminals has the terminal emulators in the order in which they are tried, each with the arguments that come before a command.
var terminals = [][]string{
	{"xdg-terminal-exec"}, {"x-terminal-emulator", "-e"}, {"gnome-terminal", "--"}, {"ptyxis", "--"}, {"konsole", "-e"},
	{"xfce4-terminal", "-x"}, {"kitty"}, {"foot"}, {"alacritty", "-e"}, {"wezterm", "start", "--"}, {"xterm", "-e"},
}

// findTerminal returns the start of a command line for the preferred terminal, or else for the first that is in one of the directories.
func findTerminal(preferred string, dirs []string) []string {
	candidates := terminals
	if name := filepath.Base(preferred); preferred != "" {
		own := []string{name, "-e"}
		if at := slices.IndexFunc(terminals, func(known []string) bool { return known[0] == name }); at >= 0 {
			own = terminals[at]
		}
		candidates = append([][]string{own}, terminals...)
	}
	for _, candidate := range candidates {
		for _, dir := range dirs {
			if program, err := exec.LookPath(filepath.Join(dir, candidate[0])); err == nil {
				return append([]string{program}, candidate[1:]...)
			}
		}
	}
	return nil
}

// openInbox reports whether it could start the inbox in the user's terminal emulator.
func openInbox(notice client.QueuedNotice) bool {
	self, err := os.Executable()
	path := notice.TrustedPath()
	argv := findTerminal(os.Getenv("TERMINAL"), filepath.SplitList(path))
	if err != nil || argv == nil || os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
		return false
	}
	terminal := exec.Command(argv[0], append(argv[1:], filepath.Join(filepath.Dir(self), "clawrun"), "inbox")...)
	terminal.Env, terminal.SysProcAttr = append(os.Environ(), "PATH="+path), &syscall.SysProcAttr{Setsid: true}
	ended := make(chan error, 1)
	go func() { ended <- terminal.Run() }()
	select {
	case err := <-ended:
		return err == nil
	case <-time.After(time.Second):
		return true
	}
}
