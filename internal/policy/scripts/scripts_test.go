package scripts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/intent"
)

// readAmong reads a line in a directory that has the files.
func readAmong(t *testing.T, files map[string]string, line string) Reading {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Reader{Dir: dir, Locate: func(absolute string) string {
		if !safefs.Within(absolute, dir) {
			return ""
		}
		return absolute
	}}.Read(shellparse.Read([]string{"bash", "-c", line}))
}

func TestNoScriptIsSilentlyUnread(t *testing.T) {
	const push, forced = "git push -f\n", "forced push"
	unread := intent.Unread().Reason
	chain, many, all := map[string]string{}, map[string]string{}, ""
	for i := range 70 {
		chain[fmt.Sprint(i, ".sh")], many[fmt.Sprint(i, ".sh")] = fmt.Sprintf("sh %d.sh", i+1), "true"
		all += fmt.Sprintf("sh %d.sh;", i)
	}
	padding := strings.Repeat("# padding\n", 10_000)
	for name, c := range map[string]struct {
		files      map[string]string
		line, want string
	}{
		"a long script":       {map[string]string{"a.sh": padding + push}, "sh a.sh", forced},
		"a long Makefile":     {map[string]string{"Makefile": padding + "a:\n\t" + push}, "make", forced},
		"a manifest with BOM": {map[string]string{"package.json": "\ufeff" + `{"scripts": {"a": "git push -f"}}`}, "npm run a", forced},
		"a script like flags": {map[string]string{"a.sh": "-x\n" + push}, "sh a.sh", forced},
		"a wide rule":         {map[string]string{"Makefile": strings.Repeat("a ", 50_000) + ":\n" + strings.Repeat("\t:\n", 50_000) + "\t" + push}, "make", forced},
		"too long":            {map[string]string{"a.sh": strings.Repeat(padding, 11)}, "sh a.sh", unread},
		"too deep":            {chain, "sh 0.sh", unread},
		"too many":            {many, all, unread},
		"recursion":           {map[string]string{"a.sh": "sh a.sh; make", "Makefile": "a:\n\t$(MAKE)\n\tsh a.sh"}, "sh a.sh", ""},
		"one, many times":     {many, strings.Repeat("sh 0.sh;", 100), ""},
		"a large program":     {map[string]string{"ssh": "\x7fELF\x00" + strings.Repeat(padding, 11)}, "./ssh", ""},
	} {
		acts := readAmong(t, c.files, c.line).Acts
		if found := slices.ContainsFunc(acts, func(act intent.Act) bool { return act.Final && strings.Contains(act.Reason, c.want) }); found != (c.want != "") {
			t.Errorf("%s: got %v, want %q", name, acts, c.want)
		}
	}
}

func FuzzScripts(f *testing.F) {
	f.Add("all: a ; echo $(X)\n\t@$(MAKE) b\nb a:\n\t-rm $$x \\\n y\nX := 1")
	f.Add(`{"scripts": {"a": "npm run b", "b": "sh a.sh"}}`)
	f.Add("cd x; curl -o f https://example.com/f >g; wget -O; ./f; . ./a.sh")
	f.Fuzz(func(t *testing.T, text string) {
		reading := readAmong(t, map[string]string{"a.sh": text, "Makefile": text, "package.json": text}, "sh a.sh; make; npm run a")
		if len(reading.Texts) > mostScripts {
			t.Fatalf("%d scripts were read", len(reading.Texts))
		}
	})
}
