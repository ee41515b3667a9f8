package setup

import (
	"strings"
	"testing"
)

func FuzzChanges(f *testing.F) {
	for _, seed := range []string{
		"", `{"hooks": {"Stop": [1]}, /* c */ env: {A: 'b'},}`, "model = 'a'\n[mcp_servers.clawrun]\ncommand = 'x'\n# end",
		"<!-- begin -->", "<!-- begin -->\r\nold\r\n<!-- end -->\r\n", "a: 1\rb: 2\rread: x\r", "a: \"\u2028\u2028\"\nread:", "\xff\xfer\x00e\x00a\x00d\x00:\x00",
		"read: one # why\nother: [a]\n", "read:\n- a\n", "read: [a]", "# Rules\n<!-- begin -->\nold\n<!-- end -->\n",
	} {
		f.Add(seed)
	}
	changes := []change{
		key("env.SHELL", `"/a/bash"`), jsonItem{jsonKey: key("hooks.Stop", `"own"`)}, tomlTable{"[mcp_servers.clawrun]", "command = \"clawrun\"\n"},
		yamlItem{"read", "/a/rules.md"}, block{"<!-- begin -->", "rules\n", "<!-- end -->"}, line("/a/project"),
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range changes {
			_, _ = c.revert(text, "") // it may refuse, but not panic
			once, err := c.apply(text)
			if err != nil {
				continue
			}
			if twice, err := c.apply(once); err != nil || twice != once {
				t.Fatalf("%T makes %q, and of that %q (%v)", c, once, twice, err)
			}
			_, _ = c.revert(once, text)
		}
	})
}

func TestABlockIsFoundAmongCRLF(t *testing.T) {
	saved := strings.ReplaceAll("# Rules\n<!-- begin -->\nold\n<!-- end -->\nmine\n", "\n", "\r\n")
	if text, err := (block{"<!-- begin -->", "new\n", "<!-- end -->"}).revert(saved, ""); err != nil || text != "# Rules\r\nmine\r\n" {
		t.Errorf("taking it out leaves %q (%v)", text, err)
	}
}
