package hint

import (
	"os"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

const warning = "a way out of the sandbox"

func TestAHintSaysWhenASocketOrPortIsAWayOut(t *testing.T) {
	for kind, targets := range map[reach.DenialKind]map[string]bool{
		reach.DeniedSocket: {
			"/run/user/1000/bus": true, "/run/dbus/system_bus_socket": true, "/run/user/1000/docker.sock": true, "/run/user/1000/podman/podman.sock": true,
			"/run/containerd/containerd.sock": true, "/tmp/.X11-unix/X0": true, "/run/user/1000/wayland-0": true, "/run/user/1000/systemd/private": true,
			"/tmp/tmux-1000/default": true, "/tmp/ssh-XXabc/agent.12": true, "/run/user/1000/keyring/ssh": true, "/run/user/1000/gnupg/S.gpg-agent.ssh": true,
			"/run/postgresql/.s.PGSQL.5432": false, "/run/redis/redis.sock": false, "/srv/business/app.sock": false,
		},
		reach.DeniedPort:    {"2375": true, "6000": true, "9222": true, "22": true, "5432": false, "3000": false},
		reach.DeniedAddress: {"10.0.0.5:2376": true, "169.254.169.254:80": true, "10.0.0.5:80": false},
	} {
		for target, isWayOut := range targets {
			line := Failure{Obstacles: api.Obstacles{Denials: []reach.Denial{{Kind: kind, Target: target}}}}.Line()
			if !strings.Contains(line, " "+target+"`") || strings.Contains(line, warning) != isWayOut {
				t.Errorf("%s: %s", target, line)
			}
		}
	}
}

func TestAHintForAWriteIsNarrowOrWarns(t *testing.T) {
	home := resolved(t.TempDir())
	for _, dir := range []string{"/.claude/skills", "/.config/autostart", "/.config/tool", "/tools/bin", "/notes"} {
		if err := os.MkdirAll(home+dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{
		"~/.bashrc": noNarrowGrant, "~/.claude/other": noNarrowGrant, "~/.config/file": noNarrowGrant, "/etc/new": noNarrowGrant,
		"~/.claude/CLAUDE.md": useFileTools, "~/.claude/skills/x": warning, "~/.config/autostart/x": warning, "~/tools/bin/x": warning, "~/tools/x": warning,
		"~/notes/x": "/notes` in this workspace, outside clawrun\n", "~/.config/tool/x": "/tool` in this workspace, outside clawrun\n",
		"": "by its absolute path",
	} {
		line := Failure{
			Obstacles: api.Obstacles{Home: home, Roots: []string{home + "/app"}}, Errors: name + ": Read-only file system", Dir: home + "/app",
			SearchPath: home + "/tools/bin", Memory: []string{home + "/.claude/CLAUDE.md"},
		}.Line()
		if !strings.Contains(line+"\n", want) {
			t.Errorf("%s: got %q, want %q", name, line, want)
		}
	}
}

func TestReadingKeysIsAWayOut(t *testing.T) {
	user := User{Home: resolved(t.TempDir())}
	for name, isWayOut := range map[string]bool{
		"": true, "/.ssh": true, "/.ssh/id_ed25519": true, "/.claude": true, "/.ssh/id_ed25519.pub": false, "/.ssh/known_hosts": false, "/data": false,
	} {
		if got := user.WayOut(api.Grant{Kind: api.GrantPath, Value: user.Home + name}); (got != "") != isWayOut {
			t.Errorf("%s: %q", name, got)
		}
	}
}
