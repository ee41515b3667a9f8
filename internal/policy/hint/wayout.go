package hint

import (
	"fmt"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/bounds"
	"clawrun/internal/policy/devices"
)

// User is what decides whether a path leads out of the sandbox.
type User struct {
	Home       string
	SearchPath string      // SearchPath is the user's PATH.
	Bounds     *api.Bounds // Bounds has what the user cannot allow.
}

// A wayOut is a kind of thing that lets a command act outside the sandbox.
type wayOut struct {
	effect string
	// names holds patterns. For a socket they match any part of its path, and for a file its path from home or from /.
	names []string
}

const (
	startsContainers = "can start containers with all of the host's files"
	controlsDesktop  = "can type into the user's windows, and see them"
)

var (
	sockets = []wayOut{
		{"can start any program through the message bus", []string{"user/*/bus", "dbus", "dbus-*", "*_bus_socket", "at-spi"}},
		{startsContainers, []string{"docker*", ".docker", "podman*", "containerd*", "crio*", "buildkit*", "k3s", "lxd", "incus", "libvirt", ".colima", ".lima"}},
		{controlsDesktop, []string{".X11-unix", ".ICE-unix", "wayland-*", "sway-ipc*", "hypr", "i3", "niri*.sock", "*ydotool*"}},
		{"can have the service manager start any program", []string{"systemd/private", "systemd/io.systemd.*", "snapd*.socket", "supervisor*.sock", ".pm2"}},
		{"can run programs in the user's terminal or editor", []string{"tmux-*", "screen", "screens", "zellij*", "*kitty*", "wezterm", "nvim*", "emacs*", "vscode-*"}},
		{"can log in and sign with the user's keys", []string{"ssh-*", ".ssh", "*ssh*agent*", "S.gpg-agent*", "keyring*", "gcr", ".1password"}},
	}
	readable = []wayOut{
		{"can take keys that log in as the user", []string{".ssh/id*", ".ssh/*.pem", ".ssh/*_key", ".gnupg/private-keys-v1.d", ".Xauthority", "/etc/ssh/ssh_host_*_key", "/etc/shadow"}},
		{"can take an agent's tokens", []string{".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".local/share/opencode/auth.json", ".openclaw/openclaw.json", ".openclaw/credentials"}},
	}
	writable = []wayOut{
		{"can change what an agent loads and runs", []string{".claude", ".codex", ".gemini", ".openclaw", ".opencode", ".config/opencode", ".cursor", ".vscode", ".vscode-server", ".config/Code", ".config/clawrun"}},
		{"can add programs that the user's login, shell or editor runs", []string{
			".config/autostart", ".config/systemd", ".local/share/systemd", ".config/environment.d", ".local/share/applications", ".local/share/dbus-1",
			".config/fish", ".config/zsh", ".oh-my-zsh", ".bashrc.d", ".local/share/bash-completion", ".config/git", ".ssh", ".gnupg",
			".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshenv", ".zprofile", ".zshrc", ".zlogin",
			".xprofile", ".xinitrc", ".xsession", ".gitconfig", ".vimrc", ".emacs", ".tmux.conf",
			".config/nvim", ".local/share/nvim", ".vim", ".emacs.d", ".config/tmux", ".config/direnv", ".config/i3", ".config/sway", ".config/hypr",
		}},
		{"can change the system's own programs and settings", []string{"/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/run", "/var/spool"}},
	}
)

// WayOut returns a clause which says how a grant leads out of the sandbox, or "" if it is not known to.
func (u User) WayOut(grant api.Grant) string {
	var effect string
	switch grant.Kind {
	case api.GrantSocket:
		effect = ofSocket(grant.Value)
	case api.GrantDocker:
		effect = "has the power of root, or with a rootless engine all of the user's: it " + startsContainers + ", and no rollback undoes what they do"
	case api.GrantPath:
		effect = u.ofPath(grant.Value, grant.Writable)
	case api.GrantDevice:
		effect = devices.Host.WayOut(grant.Value)
	case api.GrantPort:
		port, _ := strconv.Atoi(grant.Value)
		effect = ofPort(port)
	case api.GrantAddress:
		effect = ofAddress(grant.Value)
	default:
	}
	if effect == "" {
		return ""
	}
	return "a way out of the sandbox: with it, a command " + effect
}

// Offer returns the remedy that names a grant, with a warning if that is a way out. flags go before the value.
func (u User) Offer(grant api.Grant, flags ...string) string {
	if refusal := bounds.Refusal(u.Bounds, grant); refusal != "" {
		return "no grant allows it, since " + refusal
	}
	words := slices.Concat([]string{"clawrun", "allow", string(grant.Kind)}, flags)
	if grant.Value != "" {
		words = append(words, grant.Value)
	}
	offer := fmt.Sprintf("to allow it, the user runs `%s` in this workspace, outside clawrun", display.CommandLine(words))
	if warning := u.WayOut(grant); warning != "" {
		offer += ", but that is " + warning
	}
	return offer
}

// OfferWriting returns the remedy for a write in a directory outside the workspace. It offers no grant that takes in much more than that.
func (u User) OfferWriting(dir string, flags ...string) string {
	home := resolved(u.Home)
	broad := []string{"/tmp", "/var/tmp", "/etc", "/usr", "/var", "/opt", "/run"}
	for _, name := range []string{".config", ".local", ".local/share", ".cache", ".claude", ".codex", ".gemini", ".openclaw", ".config/opencode"} {
		broad = append(broad, resolved(path.Join(home, name)))
	}
	if dir == "/" || safefs.Within(home, dir) || slices.Contains(broad, dir) {
		return noNarrowGrant
	}
	return u.Offer(api.Grant{Kind: api.GrantPath, Value: dir, Writable: true}, flags...)
}

const noNarrowGrant = "no narrow grant allows that, so keep the file in the workspace, or have the user make this change outside clawrun"

func resolved(name string) string { return safefs.Resolve(name, safefs.FileType).Path }

func ofSocket(name string) string {
	for _, kind := range sockets {
		if safefs.MatchesAnywhere(kind.names, name) || safefs.MatchesAnywhere(kind.names, resolved(name)) {
			return kind.effect
		}
	}
	if path.Base(name) == "bus" {
		return sockets[0].effect
	}
	return ""
}

func (u User) ofPath(name string, write bool) string {
	name, home := resolved(name), resolved(u.Home)
	kinds := readable
	if write {
		if safefs.Within(home, name) {
			return "can change the user's settings and programs, which run outside"
		}
		for _, dir := range filepath.SplitList(u.SearchPath) {
			if path.IsAbs(dir) && safefs.Within(resolved(dir), name) {
				return "can replace the programs on the user's PATH"
			}
		}
		kinds = writable
	}
	for _, kind := range kinds {
		for _, pattern := range kind.names {
			if !path.IsAbs(pattern) {
				pattern = path.Join(home, pattern)
			}
			if pattern = resolved(pattern); safefs.Within(pattern, name) || safefs.MatchesAbove([]string{pattern}, name) && !strings.HasSuffix(name, ".pub") {
				return kind.effect
			}
		}
	}
	return ""
}

func ofPort(port int) string {
	switch {
	case port == 22:
		return "can log in to that machine, if it finds a key or a password"
	case port == 2375, port == 2376:
		return startsContainers
	case port >= 6000 && port <= 6020, port >= 5900 && port <= 5910, port == 3389:
		return controlsDesktop
	case port == 9222, port == 9229, port == 5005, port == 5678:
		return "can run code in a program that is being debugged there"
	default:
		return ""
	}
}

func ofAddress(value string) string {
	if address, err := netip.ParseAddrPort(value); err == nil && !address.Addr().IsLinkLocalUnicast() {
		return ofPort(int(address.Port()))
	} else if strings.HasPrefix(value, "169.254.") {
		return "can take the credentials that a cloud gives this machine"
	}
	return ""
}
