package unseen

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

const askUser = "ask the user to run this outside clawrun"

func hasAny(argv []string, words ...string) bool {
	return slices.ContainsFunc(argv[1:], func(word string) bool { return slices.Contains(words, word) })
}

func asksHelp(argv []string) bool { return hasAny(argv, "--help", "--version", "help", "version") }

// usedSocket reports whether the command reached a socket that the user has granted.
func (e End) usedSocket() bool { return slices.ContainsFunc(e.Contacts, path.IsAbs) }

// remedy adds a grant only for a socket that the command really tried, and that is known well enough to warn of.
func (s *Search) remedy(end End) string {
	for _, denial := range end.Denials {
		if grant := (api.Grant{Kind: api.GrantSocket, Value: denial.Target}); denial.Kind == reach.DeniedSocket && s.User.WayOut(grant) != "" {
			return askUser + "; or, " + s.User.Offer(grant)
		}
	}
	return askUser
}

func (s *Search) systemd(argv []string, _ [][]string, end End) string {
	readsFiles := hasAny(argv, "list-unit-files", "is-enabled", "get-default") && !hasAny(argv, "--user")
	if asksHelp(argv) || readsFiles || end.usedSocket() || !s.has("/run/systemd/system") {
		return ""
	}
	return argv[0] + " cannot reach the host's systemd from the sandbox; " + askUser + ", or start the program itself as a job, which `clawrun ps` lists"
}

// journal stays silent if the journal is kept on disk, where a command can read it.
func (s *Search) journal(argv []string, _ [][]string, _ End) string {
	const onDisk = "/var/log/journal"
	if asksHelp(argv) || hasAny(argv, "--file", "-D", "--directory") || !s.has("/run/systemd/system") || s.hasEntries(onDisk) && s.Shows(onDisk) {
		return ""
	}
	return "journalctl cannot see the host's journal from the sandbox; " + askUser
}

func (s *Search) desktop(argv []string, _ [][]string, end End) string {
	what, exists := "display", s.Getenv("DISPLAY") != "" || s.Getenv("WAYLAND_DISPLAY") != ""
	if slices.Contains([]string{"notify-send", "gsettings", "dbus-send", "gdbus"}, argv[0]) {
		runtime := s.Getenv("XDG_RUNTIME_DIR")
		what, exists = "message bus", s.Getenv("DBUS_SESSION_BUS_ADDRESS") != "" || runtime != "" && s.has(path.Join(runtime, "bus"))
		if hasAny(argv, "--system") {
			exists = s.has("/run/dbus/system_bus_socket")
		}
	}
	readsFiles := argv[0] == "gsettings" && !hasAny(argv, "set", "reset", "reset-recursively", "monitor")
	if !exists || readsFiles || asksHelp(argv) || end.usedSocket() || s.hasOwnDesktop() {
		return ""
	}
	return argv[0] + " cannot reach the host's " + what + " from the sandbox; " + s.remedy(end)
}

// hasOwnDesktop reports whether the task has a display or a bus of its own, as tests do.
func (s *Search) hasOwnDesktop() bool {
	servers := []string{"Xvfb", "Xvnc", "weston", "dbus-daemon", "dbus-launch"}
	return slices.ContainsFunc(s.Commands, func(argv []string) bool { return slices.Contains(servers, argv[0]) }) ||
		slices.ContainsFunc(s.own, func(p process) bool { return slices.Contains(servers, p.names[0]) })
}

// needsSession reports whether tmux or screen is asked about a session that should already exist.
func needsSession(argv []string) bool {
	if argv[0] == "screen" {
		return hasAny(argv, "-ls", "-list", "-r", "-dr", "-x", "-X", "-Q", "-wipe")
	}
	verbs := operands(argv, "-L", "-S", "-f")
	return len(verbs) > 0 && !slices.Contains([]string{"new", "new-session", "start", "start-server"}, verbs[0])
}

func (s *Search) sessions(argv []string, _ [][]string, end End) string {
	name := argv[0]
	isServer := func(p process) bool { return p.isUser && p.isCalled(name, false) }
	startsOne := slices.ContainsFunc(s.Commands, func(other []string) bool { return other[0] == name && !needsSession(other) })
	if startsOne || end.usedSocket() || slices.ContainsFunc(s.own, isServer) || !slices.ContainsFunc(s.foreign, isServer) {
		return ""
	}
	return "the user's " + name + " sessions are outside the sandbox, where a command cannot see them; start a session of your own, or " + s.remedy(end)
}

func (s *Search) crontab(argv []string, _ [][]string, _ End) string {
	const spool = "/var/spool/cron"
	if asksHelp(argv) || !s.has(spool) || strings.HasSuffix(strings.Join(argv, " "), " -l") && s.IsRoot && s.Shows(spool) {
		return ""
	}
	return "crontab cannot reach the user's table on the host from the sandbox; " + askUser
}
