package protected

import (
	"os"
	"strings"
	"testing"

	"clawrun/snapshot"
)

func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var installed = []struct {
	fixture, hook, program string
	manager                hookManager
}{
	{"pre-commit-4.7.0", "pre-commit", "/usr/bin/python3", preCommit},
	{"lefthook-2.1.4", "pre-commit", "/usr/local/bin/lefthook", lefthook},
	{"lefthook-2.3.3", "pre-commit", "/usr/local/bin/lefthook", lefthook},
	{"git-lfs-3.7.1", "pre-push", "", gitLFS},
}

func TestOnlyStockTextIsRecognized(t *testing.T) {
	for _, c := range installed {
		text := fixture(t, c.fixture)
		if manager, program := recognize(c.hook, []byte(text)); manager != c.manager || program != c.program {
			t.Errorf("%s is taken for %d, with %q", c.fixture, manager, program)
		}
		altered := []string{text + "evil\n", "evil\n" + text}
		if c.program != "" {
			altered = append(altered, strings.ReplaceAll(text, c.program, "/bin/sh"), strings.ReplaceAll(text, c.program, "/$(evil)"+c.program), strings.ReplaceAll(text, c.program, "PROGRAM"))
		}
		for i, text := range altered {
			if manager, _ := recognize(c.hook, []byte(text)); manager != 0 {
				t.Errorf("alteration %d of %s is recognized", i, c.fixture)
			}
		}
	}
	if manager, _ := recognize("pre-commit", []byte("*")); manager != 0 {
		t.Error("husky's .gitignore is recognized as a hook")
	}
}

func TestAStockHookNeedsTheUsersConfigAndTheHostsProgram(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{"lefthook.yml", "python3", ".pre-commit-config.yaml"} {
		if err := os.WriteFile(top+"/"+name, []byte(name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	judgeOwning := func(owned bool) *judge {
		return newJudge(Scope{Workspace: top, Home: "/home", Roots: []string{top}}, func(func(snapshot.Effect) bool) {}, func(string, uint32, []byte) bool { return owned })
	}
	hook, text := top+"/.git/hooks/pre-commit", fixture(t, "pre-commit-4.7.0")
	if !judgeOwning(true).isStockHook(hook, []byte(text), true) {
		t.Error("the stock hook does not pass")
	}
	if judgeOwning(false).isStockHook(hook, []byte(text), true) {
		t.Error("it passes with a command's config")
	}
	if judgeOwning(true).isStockHook(hook, []byte(text), false) {
		t.Error("it passes in a repository whose config is not guarded")
	}
	for _, program := range []string{top + "/python3", "/proc/self/root/usr/bin/python3", "/missing/python3"} {
		if judgeOwning(true).isStockHook(hook, []byte(strings.Replace(text, "/usr/bin/python3", program, 1)), true) {
			t.Errorf("it passes with %s", program)
		}
	}
}

// FuzzStockHook wants no text to be recognized that has more in it than the stock text and a plain path.
func FuzzStockHook(f *testing.F) {
	f.Add(0, 100, ";evil")
	f.Add(1, 250, "\n")
	f.Fuzz(func(t *testing.T, which, at int, inserted string) {
		c := installed[uint(which)%uint(len(installed))]
		text := fixture(t, c.fixture)
		at = int(uint(at) % uint(len(text)))
		changed := text[:at] + inserted + text[at:]
		manager, program := recognize(c.hook, []byte(changed))
		changed = strings.Replace(changed, " --skip-on-missing-config", "", 1)
		if manager != 0 && (changed != strings.ReplaceAll(text, c.program, program) || strings.ContainsAny(program, " \n;$`'\"\\&|<>()*?")) {
			t.Errorf("%q at %d is recognized", inserted, at)
		}
	})
}
