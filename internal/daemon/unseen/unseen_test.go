package unseen

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/format/shellparse"
	"clawrun/sandbox/reach"
)

const taskInit = 500

// fakeHost writes a host with a desktop, systemd, cron and a task that has one job.
func fakeHost(t *testing.T) string {
	t.Helper()
	const table = "header\n 0: 0100007F:%04X 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 1 1 0 100 0 0 10 0\n"
	files := map[string]string{"proc/net/tcp": fmt.Sprintf(table, 3000), "proc/net/tcp6": fmt.Sprintf(table, 5173), "run/systemd/system": "", "var/spool/cron": ""}
	for name := range strings.FieldsSeq("pkill pgrep killall pidof ps lsof fuser ss systemctl loginctl journalctl notify-send gsettings xclip tmux screen crontab") {
		files["bin/"+name] = ""
	}
	for _, p := range []struct {
		pid, parent int
		name, argv  string
	}{
		{100, 1, "brave-browser", "/opt/brave/brave-browser --token=hunter2"},
		{101, 1, "node", "node /app/bin/webpack serve"},
		{102, 1, "tmux: server", "tmux"},
		{103, 1, "redis-server", "redis-server"},
		{104, 1, "python3", "python3 -c hunter2"},
		{105, 1, "screen", "SCREEN"},
		{taskInit, 1, "clawrund", "clawrund"},
		{501, taskInit, "redis-server", "redis-server"},
	} {
		dir := fmt.Sprint("proc/", p.pid)
		files[dir+"/stat"] = fmt.Sprintf("%d (%s) S %d%s\n", p.pid, p.name, p.parent, strings.Repeat(" 0", 48))
		files[dir+"/cmdline"] = strings.ReplaceAll(p.argv, " ", "\x00") + "\x00"
		files[dir+"/status"] = "Uid:" + strings.Repeat(fmt.Sprint("\t", os.Getuid()), 4) + "\n"
	}
	root := t.TempDir()
	for name, text := range files {
		if err := os.MkdirAll(path.Dir(path.Join(root, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path.Join(root, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func explain(root, text string, end End) string {
	variables := map[string]string{"PATH": "/bin", "DISPLAY": ":0", "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/7/bus"}
	line, _ := begin(Command{
		Commands: shellparse.Read([]string{"bash", "-c", text}).Commands, Program: "bash", Init: taskInit,
		Getenv: func(name string) string { return variables[name] }, Shows: func(string) bool { return true },
		Jobs: []api.Job{{Ports: []uint16{5173}, Processes: []api.Process{{PID: 103}}}},
	}, root).Explain(end)
	return line
}

func TestExplains(t *testing.T) {
	root := fakeHost(t)
	for want, texts := range map[string][]string{
		"clawrun browser":      {"pkill brave || true", "pkill -9 -f brave; echo done", "killall -s KILL brave-browser", "pidof brave", "ps aux | grep -v grep | grep -i '[b]rave'", "pgrep 'opera|brave'"},
		"webpack runs outside": {"pkill -f webpack", "pkill -f 'node.*webpack'", "kill $(pgrep -f 'webpack serve')", "ps -ef | grep webpack"},
		"PID 101":              {"kill 101", "kill -9 101", "kill -s TERM 101", "ps -p 101"},
		"port 3000":            {"lsof -ti:3000 | xargs kill", "lsof -i tcp:3000", "fuser -k 3000/tcp", "fuser -n tcp 3000", "ss -ltnp | grep 3000", "ss -ltn 'sport = :3000'"},
		"host's systemd":       {"systemctl --user restart app", "loginctl"},
		"host's journal":       {"journalctl -u app"},
		"host's message bus":   {"notify-send done", "gsettings set a b c"},
		"host's display":       {"echo a | xclip"},
		"sessions are outside": {"tmux ls", "tmux send-keys -t a b", "screen -ls"},
		"crontab cannot":       {"crontab -l"},
	} {
		for _, text := range texts {
			if got := explain(root, text, End{Code: 1}); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", text, got, want)
			}
		}
	}
}

func TestStaysSilent(t *testing.T) {
	root := fakeHost(t)
	for _, text := range []string{
		"pkill vite", "pkill", "pkill ''", "pkill $NAME", "pkill webpack", "pkill redis-server", "pkill 'brave|redis'", "brave & pkill brave", "echo pkill brave",
		"pgrep -f hunter2", "pgrep bra", "pgrep 'b.*'", "pgrep .", "ps aux", "ps aux | grep -v brave", "ps; grep brave notes.txt",
		"kill 999", "kill 103", "kill %1", "kill -l 101", "lsof -i:3001", "lsof -i:5173", "lsof -i:99999", "ss -ltn",
		"systemctl --version", "gsettings get a b", "wmctrl -l", "Xvfb :1 & xclip", "tmux new -d a; tmux ls", "tmux -V", "screen -dmS a b",
	} {
		if got := explain(root, text, End{Code: 1}); got != "" {
			t.Errorf("%s: got %q", text, got)
		}
	}
	if got := explain(root, "pkill brave", End{}); got != "" {
		t.Errorf("after success: got %q", got)
	}
}

func TestSockets(t *testing.T) {
	const bus = "/run/user/7/bus"
	root := fakeHost(t)
	refused := End{Code: 1, Denials: []reach.Denial{{Kind: reach.DeniedSocket, Target: bus}}}
	if got := explain(root, "notify-send done", refused); !strings.Contains(got, "`clawrun allow socket "+bus+"`") || !strings.Contains(got, "a way out") {
		t.Errorf("refused: got %q", got)
	}
	if got := explain(root, "notify-send done", End{Code: 1, Contacts: []string{bus}}); got != "" {
		t.Errorf("granted: got %q", got)
	}
}
