package setup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAChangeKeepsTheUsersTextAndIsTakenBackExactly(t *testing.T) {
	for _, c := range []struct {
		change       change
		before, want string
	}{
		{key("env.SHELL", `"/a/bash"`), "{\n  // mine\n  \"env\": {\"SHELL\": \"zsh\"}\n}\n", "// mine\n  \"env\": {\"SHELL\": \"/a/bash\"}"},
		{key("env.SHELL", `"/a/bash"`), "{\n  \"model\": \"m\"\n}\n", `"SHELL": "/a/bash"`},
		{jsonItem{jsonKey: key("allow", `"clawrun"`)}, `{"allow": ["mine"]}`, `"clawrun"`},
		{tomlTable{"[servers.clawrun]", "command = 'c'\n"}, "model = 'm' # mine\n", "# mine\n\n[servers.clawrun]\ncommand = 'c'\n"},
		{yamlItem{"read", "/rules"}, "read:\n  - mine\n", "read:\n  - \"/rules\"\n  - mine\n"},
		{yamlItem{"read", "/rules"}, "read: [mine]\n", `read: ["/rules", mine]`},
		{yamlItem{"read", "/rules"}, "model: m\n", "model: m\nread:\n  - \"/rules\"\n"},
		{block{"<!-- a -->", "rules\n", "<!-- z -->"}, "# Mine\n", "# Mine\n\n<!-- a -->\nrules\n<!-- z -->\n"},
	} {
		after, err := c.change.apply(c.before)
		if err != nil || !strings.Contains(after, c.want) {
			t.Errorf("%v makes %q of %q (%v)", c.change, after, c.before, err)
		}
		if back, err := c.change.revert(after, c.before); err != nil || back != c.before {
			t.Errorf("taking %v back leaves %q, not %q (%v)", c.change, back, c.before, err)
		}
	}
}

func TestAValueThatTheUserHasSinceSetStays(t *testing.T) {
	const theirs = `{"shell": "fish"}`
	if text, err := key("shell", `"/a/bash"`).revert(theirs, "{}"); err != nil || text != theirs {
		t.Errorf("it is now %q (%v)", text, err)
	}
}

func TestOneBrokenFileLeavesNothingToDo(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/broken.json", []byte(`{"a": `), 0o600); err != nil {
		t.Fatal(err)
	}
	steps, err := plan([]file{edit(dir+"/new.json", key("a", "1")), edit(dir+"/broken.json", key("a", "1"))}, record{}, false)
	if len(steps) > 0 || err == nil || !strings.Contains(err.Error(), "broken.json") {
		t.Errorf("the plan is %v (%v)", steps, err)
	}
}

func TestSetUpAndRemoval(t *testing.T) {
	dir := t.TempDir()
	target, linked, added := filepath.Join(dir, "dotfile"), filepath.Join(dir, "settings.json"), filepath.Join(dir, "new", "rules.md")
	const original = "{ 'model':'m', } // odd, and mine\n"
	if err := errors.Join(os.WriteFile(target, []byte(original), 0o600), os.Chmod(target, 0o640), os.Symlink(target, linked)); err != nil {
		t.Fatal(err)
	}
	files, known := []file{edit(linked, key("shell", `"/a/bash"`)), edit(added, whole("rules\n"))}, record{Files: map[string]*recordedFile{}}
	run := func(remove bool) int {
		steps, err := plan(files, known, remove)
		if !remove {
			known.note(steps)
		}
		for _, s := range steps {
			err = errors.Join(err, s.take())
		}
		if err != nil {
			t.Fatal(err)
		}
		return len(steps)
	}
	if run(false) != 2 || !strings.Contains(read(target), "/a/bash") || read(added) != "rules\n" {
		t.Fatalf("the set-up leaves %q behind the link, and %q", read(target), read(added))
	}
	if steps := run(false); steps != 0 {
		t.Errorf("a second set-up takes %d steps", steps)
	}
	run(true)
	if info, err := os.Stat(target); err != nil || info.Mode() != 0o640 || read(linked) != original {
		t.Errorf("the removal leaves %q, as %v (%v)", read(linked), info, err)
	}
	if _, err := os.Lstat(added); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the added file is still there (%v)", err)
	}
}
