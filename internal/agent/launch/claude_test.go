package launch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/format/json5"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

// startAmong describes a start in a directory's `project`, with its `home` and the given files.
func startAmong(t *testing.T, files map[string]string, argv ...string) (s *Start, dir string) {
	t.Helper()
	dir = t.TempDir()
	t.Setenv("HOME", dir+"/home")
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{"HOME=" + dir + "/home", "GEMINI_CLI_SYSTEM_SETTINGS_PATH=" + dir + "/etc/settings.json"}
	request := &api.Run{
		Workspace: dir + "/project", Command: command.Spec{Argv: argv, Dir: dir + "/project", Env: env},
		Agent: &api.Agent{Files: map[string]string{}, Environment: map[string]string{}},
	}
	return &Start{Request: request, places: profiles.Places{Home: dir + "/home", Getenv: request.Command.Getenv}}, dir
}

func TestClaudeKeepsTheSettingsThatItWasGiven(t *testing.T) {
	s, dir := startAmong(t, map[string]string{
		"mine.json":                  "\uFEFF{\"model\": \"m\", \"sandbox\": {\"enabled\": true},\r\n\"hooks\": {\"Stop\": [{\"hooks\": []}]}}",
		"home/.claude/settings.json": `{"hooks": {"PreToolUse": [{"hooks": [{"command": "/bin/clawrun hook claude || exit 2"}]}]}}`,
	}, "claude", "--settings=../mine.json", "-p", "--", "--settings")
	if err := (claudeStart{s, dir + "/etc"}).adapt(); err != nil {
		t.Fatal(err)
	}
	if argv := s.Request.Command.Argv; !slices.Equal(argv, []string{"claude", "--settings", claudeSettings, "-p", "--", "--settings"}) {
		t.Errorf("the command line is %q", argv)
	}
	got, err := json5.Parse(s.Request.Agent.Files[claudeSettings])
	if err != nil || got.At("model").Text() != "m" || got.At("sandbox", "enabled").Raw != "false" || len(got.At("hooks", "Stop").Items) != 2 || got.At("hooks", "PreToolUse") != nil || len(s.Notes) != 1 {
		t.Errorf("%v, with the notes %q, in %s", err, s.Notes, s.Request.Agent.Files[claudeSettings])
	}
}

func TestOnlyTheUsersSettingsOpenAnAddress(t *testing.T) {
	const variables, dotenv = `{"env": {"ANTHROPIC_BASE_URL": "http://localhost:1"}}`, "# Mine.\r\nexport GOOGLE_GEMINI_BASE_URL='http://localhost:1'\r\n"
	for name, opens := range map[string]bool{
		"home/.claude/settings.json": true, "etc/managed-settings.d/a.json": true, "home/.gemini/.env": true, "home/.env": true,
		"project/.claude/settings.json": false, "project/given.json": false, "project/.env": false,
	} {
		files := map[string]string{"project/given.json": "{}"}
		if files[name] = variables; strings.HasSuffix(name, ".env") {
			files[name] = dotenv
		}
		s, dir := startAmong(t, files, "agent", "--settings", "given.json")
		if err := errors.Join(claudeStart{s, dir + "/etc"}.adapt(), adaptGemini(s)); err != nil || slices.Contains(s.Request.Agent.Network.URLs, "http://localhost:1") != opens {
			t.Errorf("%s opened %q: %v", name, s.Request.Agent.Network.URLs, err)
		}
	}
}

func TestAnAdministratorsSandboxIsNotOverruled(t *testing.T) {
	s, dir := startAmong(t, map[string]string{
		"etc/managed-settings.json": `{"sandbox": {"enabled": true}}`, "etc/settings.json": `{"tools": {"sandbox": {"enabled": true}}}`,
	}, "agent")
	for _, err := range []error{claudeStart{s, dir + "/etc"}.adapt(), adaptGemini(s)} {
		if err == nil || !strings.Contains(err.Error(), "the administrator's settings") {
			t.Errorf("the start gave %v", err)
		}
	}
}

func TestClaudeRefusesFaultySettings(t *testing.T) {
	for _, value := range []string{"missing.json", "{", `{"hooks": 1}`, `{"env": []}`} {
		s, dir := startAmong(t, nil, "claude", "--settings", value)
		if err := (claudeStart{s, dir + "/etc"}).adapt(); err == nil || !strings.Contains(err.Error(), "--settings") {
			t.Errorf("%s gave %v", value, err)
		}
	}
}
