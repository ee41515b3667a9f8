package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/sandbox/command"
)

// openClawIn reads OpenClaw's settings for a command line, in a home that has these files.
func openClawIn(t *testing.T, line string, files map[string]string) (c openClawSettings, home string, err error) {
	t.Helper()
	home = t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err = readOpenClawSettings(&command.Spec{Argv: strings.Fields(line), Dir: home, Env: []string{"HOME=" + home}})
	return c, home, err
}

func TestOpenClawsDirectories(t *testing.T) {
	const team = `{agents: {defaults: {workspace: '~/w'}, entries: {ops: {}, main: {}, code: {workspace: '~/c', cwd: '~/src'}}}}`
	for _, test := range []struct{ line, settings, want string }{
		{"openclaw gateway", "", "~/.openclaw/workspace"},
		{"openclaw --profile work gateway", team, "~/.openclaw-work/workspace"},
		{"node --max-old-space-size=9 index.js --dev gateway", team, "~/.openclaw-dev/workspace"},
		{"openclaw gateway", `{agents: {list: [{id: 'a'}, {id: 'B', default: true}]}}`, "~/.openclaw/workspace ~/.openclaw/workspace-a"},
		{"openclaw gateway", team, "~/w ~/w/ops ~/src ~/c"},
		{"openclaw agent --local --agent=code", team, "~/src ~/c ~/w/ops ~/w"},
		{"openclaw gateway", "\ufeff// Mine.\r\n{agents: {$include: ['more.json5'], entries: {main: {}}}}\r\n", "~/saved ~/saved/more"},
	} {
		c, home, err := openClawIn(t, test.line, map[string]string{
			".openclaw/openclaw.json": test.settings, ".openclaw/.env": "export PLACE='saved' # mine\r\n",
			".openclaw/more.json5": `{defaults: {workspace: '${HOME}/${PLACE}'}, entries: {more: {}}}`,
		})
		if got := strings.ReplaceAll(strings.Join(slices.Compact(c.directories()), " "), home, "~"); err != nil || got != test.want {
			t.Errorf("%s with %s: %s, %v", test.line, test.settings, got, err)
		}
	}
}

func TestBrokenOpenClawSettingsAreNamed(t *testing.T) {
	for _, settings := range []string{"{ oops", "{$include: 'openclaw.json'}", "{$include: 'gone/openclaw.json'}"} {
		if _, _, err := openClawIn(t, "openclaw", map[string]string{".openclaw/openclaw.json": settings}); err == nil || !strings.Contains(err.Error(), "openclaw.json") {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestOpenClawsClientsRunNoTurns(t *testing.T) {
	for line, want := range map[string]bool{
		"openclaw gateway": true, "openclaw gateway run": true, "node --max-old-space-size=9 /x/index.js gateway --port 1": true,
		"openclaw --log-level debug agent --local": true, "openclaw agent exec hello": true, "openclaw chat": true, "openclaw tui --local": true,
		"openclaw": false, "openclaw tui": false, "openclaw agent -m hello": false, "openclaw gateway status": false, "openclaw onboard": false,
	} {
		if c, _, _ := openClawIn(t, line, nil); c.runsTurns() != want {
			t.Errorf("%s: runsTurns is %t", line, !want)
		}
	}
}

func TestOpenClawGetsTheVariablesThatItsSettingsName(t *testing.T) {
	c, _, _ := openClawIn(t, "openclaw", map[string]string{".openclaw/openclaw.json": `{a: 'Bearer ${ONE}', b: {source: 'env', provider: 'default', id: 'TWO'}, c: {source: 'file', id: 'NO'}}`})
	if got := c.variables(); !slices.Equal(got, []string{"ONE", "TWO"}) {
		t.Error(got)
	}
}
