package docker

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

func settingsWith(t *testing.T, config string, env map[string]string) Settings {
	t.Helper()
	dir := t.TempDir()
	context := fmt.Sprintf("%x", sha256.Sum256([]byte("rootless")))
	for name, content := range map[string]string{
		"config.json": config,
		"contexts/meta/" + context + "/meta.json":     `{"Name":"rootless","Endpoints":{"docker":{"Host":"unix:///context.sock"}}}`,
		"contexts/tls/" + context + "/docker/key.pem": "SECRET",
	} {
		if err := os.MkdirAll(path.Dir(dir+"/"+name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Read(func(name string) string {
		if name == "DOCKER_CONFIG" {
			return dir
		}
		return env[name]
	})
}

func TestChosenFollowsDockersOrder(t *testing.T) {
	const current = `{"currentContext": "rootless"}`
	for _, c := range []struct {
		config string
		env    map[string]string
		want   string
		fails  bool
	}{
		{config: "{}"},
		{config: "{broken"},
		{config: current, want: "unix:///context.sock"},
		{config: "\ufeff\r\n" + current + "\r\n", want: "unix:///context.sock"},
		{config: current, env: map[string]string{"DOCKER_CONTEXT": "default"}},
		{config: "{}", env: map[string]string{"DOCKER_CONTEXT": "rootless"}, want: "unix:///context.sock"},
		{config: current, env: map[string]string{"DOCKER_HOST": "tcp://far:2376"}, want: "tcp://far:2376"},
		{config: `{"currentContext": "gone"}`, fails: true},
	} {
		if got, err := settingsWith(t, c.config, c.env).Chosen(); got != c.want || (err != nil) != c.fails {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}

func TestFilesKeepTheContextAndNoSecret(t *testing.T) {
	settings := settingsWith(t, `{"auths": {"r.example": {"auth": "SECRET"}}, "credsStore": "SECRET", "HttpHeaders": {"X": "SECRET"}, "later": "SECRET",
		"proxies": {"default": {"httpProxy": "http://me:SECRET@proxy"}}, "plugins": {"p": {"token": "SECRET"}},
		"currentContext": "rootless", "psFormat": "mine", "cliPluginsExtraDirs": ["/opt/plugins"]}`, nil)
	shown := fmt.Sprint(settings.Files(false))
	for _, wanted := range []string{`"currentContext": "rootless"`, "mine", "/opt/plugins", settings.Plugins(), "unix:///context.sock"} {
		if !strings.Contains(shown, wanted) {
			t.Errorf("%s is missing from %s", wanted, shown)
		}
	}
	if strings.Contains(shown, "SECRET") || !settings.HasLogins() || !strings.Contains(settings.Files(true)["config.json"], `"auth": "SECRET"`) {
		t.Errorf("without credentials the files are %s, and with them %s", shown, settings.Files(true))
	}
}

func TestLoopbackPorts(t *testing.T) {
	ports, err := LoopbackPorts(strings.NewReader(`[{"Ports": null}, {"Ports": [
		{"IP": "0.0.0.0", "PublicPort": 1, "Type": "tcp"}, {"IP": "::", "PublicPort": 2, "Type": "tcp"}, {"IP": "127.0.0.1", "PublicPort": 3, "Type": "tcp"},
		{"PublicPort": 4, "Type": "tcp"}, {"IP": "192.168.1.2", "PublicPort": 5, "Type": "tcp"}, {"PublicPort": 6, "Type": "udp"}, {"PrivatePort": 7, "Type": "tcp"}]}]`))
	if err != nil || !slices.Equal(ports, []uint16{1, 2, 3, 4}) {
		t.Errorf("got %v, %v", ports, err)
	}
	if ports, err := LoopbackPorts(strings.NewReader(`{"message": "no"}`)); err == nil {
		t.Errorf("an engine's error gives the ports %v", ports)
	}
}
