package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

func TestCodexReachesOnlyItsChosenProvider(t *testing.T) {
	home := t.TempDir()
	for name, text := range map[string]string{
		"config.toml": "\uFEFFmodel_provider = 'a'\r\n[model_providers.a]\r\nbase_url = 'http://a'\r\nenv_key = 'A_KEY'\r\n" +
			"[model_providers.b]\r\nbase_url = 'http://b'\r\n[profiles.old]\r\nmodel_provider = 'b'\r\n[mcp_servers.s]\r\nenv_vars = ['S', {name = 'T'}]\r\n",
		"new.config.toml": "model_provider = 'b'",
	} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]string{
		"": "http://a S T A_KEY", "-p old": "http://b S T", "exec --profile=new": "http://b S T", "-pnew -c model_provider=a": "http://a S T A_KEY",
		"-c model_providers.a.base_url=http://c": "http://c S T A_KEY", `--config model_providers.a={base_url="http://d"}`: "http://d S T A_KEY",
		"-- -c model_provider=b": "http://a S T A_KEY", "-c model_provider=ollama": "http://localhost:11434 S T",
	} {
		request := &api.Run{Command: command.Spec{Argv: strings.Fields("codex " + args)}, Agent: &api.Agent{}}
		s := &Start{Request: request, places: profiles.Places{Getenv: request.Command.Getenv}}
		s.serveCodex(s.readCodexSettings(home))
		if got := strings.Join(slices.Concat(request.Agent.Network.URLs, request.Agent.Secrets), " "); got != want {
			t.Errorf("codex %s: %s", args, got)
		}
	}
}

func TestCodexKeepsAnAdministratorsSettings(t *testing.T) {
	managed, err := manageCodex([]byte("approval_policy = 'on-request'\n[features]\napps = false\n"), codexSettings{})
	if err != nil || !strings.Contains(managed, "approval_policy = 'on-request'") || !strings.Contains(managed, "apps = false\ndaemon_auto_start = false") {
		t.Errorf("%v:\n%s", err, managed)
	}
	s := &Start{Request: &api.Run{Agent: &api.Agent{Files: map[string]string{}}}}
	hooks, err := s.hookCodex([]byte(`{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "audit"}]}]}}`), t.TempDir())
	if err != nil || !strings.Contains(hooks, `"audit"`) || !strings.Contains(hooks, "clawrun hook codex") {
		t.Errorf("%v:\n%s", err, hooks)
	}
	if _, err := manageCodex([]byte("not toml"), codexSettings{}); err == nil {
		t.Error("faulty settings were replaced")
	}
}

func TestCodexFindsItsSandboxOnAPathOfItsOwn(t *testing.T) {
	for _, setting := range []string{"shell_environment_policy.set.PATH=/usr/local/bin", "shell_environment_policy.inherit=none"} {
		s := &Start{Request: &api.Run{Command: command.Spec{Argv: []string{"codex", "-c", setting}}}}
		if managed, err := manageCodex(nil, s.readCodexSettings(t.TempDir())); err != nil || !strings.Contains(managed, api.StandInDir+":/usr/local/bin") {
			t.Errorf("%s: %v\n%s", setting, err, managed)
		}
	}
}
