package profiles

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSupervisor(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	write("base.toml", "[supervisor]\nenabled = true\nretries = 1\ncontract = 'c/checks.toml'\n")
	checks := filepath.Join(dir, "c/checks.toml")
	const child = "extends = 'base'\n[supervisor]\n"
	for text, want := range map[string]Supervisor{
		"":                                   {},
		"[supervisor]\nenabled = true":       {Enabled: true, FixRounds: 2},
		child + "fix_rounds = 0":             {Enabled: true, Retries: 1, Contract: checks},
		child + "retries = 0\ncontract = ''": {Enabled: true, FixRounds: 2},
		child + "enabled = false":            {},
		"\ufeff[supervisor]\r\nenabled = true\r\ncheck_work = true\r\n": {Enabled: true, FixRounds: 2, CheckWork: true},
	} {
		got, err := Library(dir).Load(write("own.toml", text))
		if err != nil || got.Supervisor != want || want.Contract != "" && !slices.Contains(got.Files, checks) {
			t.Errorf("%q: got %+v from %q, %v; want %+v", text, got.Supervisor, got.Files, err, want)
		}
	}
	for text, want := range map[string]string{
		"[supervisor]\nretries = 1": "the supervisor is off",
		child + "retries = -1":      "use 0 to 3",
		child + "fix_rounds = 5":    "use 0 to 4",
		child + "checks = true":     "needs a model",
		child + "retry = 1":         `"supervisor.retries"`,
	} {
		if _, err := Library(dir).Load(write("own.toml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	base, err := Library(dir).Load("base")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"[supervisor]\nenabled = false", "supervisor.contract = 'mine.toml'", "supervisor = {retries = 3}"} {
		if _, err := base.Tighten(write(WorkspaceFile, text)); err == nil || !strings.Contains(err.Error(), "cannot change the supervisor") {
			t.Errorf("%q in a workspace: %v", text, err)
		}
	}
}
