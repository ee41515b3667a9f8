package dotfile

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/policy/secret"
)

func TestMerge(t *testing.T) {
	const conflict = "conflict"
	for _, c := range []struct{ about, name, seen, present, wanted, want string }{
		{"an append follows another", ".bashrc", "a\n", "a\nb\n", "a\nc\n", "a\nb\nc\n"},
		{"an append lacks the one before", ".bashrc", "a\nb\n", "a\n", "a\nb\nc\n", "a\nc\n"},
		{"a shell sets a variable twice", ".bashrc", "", "PATH=a\n", "PATH=b\n", "PATH=a\nPATH=b\n"},
		{"both edit a line", ".bashrc", "a\n", "b\n", "c\n", conflict},
		{"both make one edit", ".bashrc", "a\nz\n", "b\nz\ny\n", "b\nz\n", "b\nz\ny\n"},
		{"the block is missing", ".bashrc", "if a\nfi\n", "", "if a\nb\nfi\n", conflict},
		{"the header is missing", ".gitconfig", "[user]\nname = a\n", "", "[user]\nname = a\nemail = b\n", "[user]\nemail = b\n"},
		{"the header is there", ".gitconfig", "", "[user]\nemail = b\n[core]\n", "[user]\nname = a\n", "[user]\nemail = b\nname = a\n[core]\n"},
		{"both set a key", ".gitconfig", "[user]\n", "[user]\nname = b\n", "[user]\nname = a\n", conflict},
		{"both add to a list", ".gitconfig", "", "[safe]\ndirectory = b\n", "[safe]\ndirectory = a\n", "[safe]\ndirectory = b\ndirectory = a\n"},
		{"a token keeps its section", ".gitconfig", "[hub]\n", "[hub]\ntoken = hunter2", "[hub]\n[user]\nname = a\n", "[hub]\ntoken = hunter2\n[user]\nname = a\n"},
		{"a token outlives its neighbour", ".gitconfig", "[hub]\nuser = a\n", "[hub]\nuser = a\ntoken = hunter2\n", "", "[hub]\ntoken = hunter2\n"},
		{"a token's section is renamed", ".gitconfig", "[hub]\n", "[hub]\ntoken = hunter2\n", "[lab]\n", conflict},
		{"a token is set again", ".npmrc", "", "_authToken=hunter2\n", "_authToken=other\n", conflict},
		{"a line with a password is edited", ".npmrc", "registry=https://a/\n", "registry=https://me:hunter2@a/\n", "registry=https://b/\n", conflict},
		{"a BOM and CRLF stay", ".npmrc", "a=1\n", "\ufeffa=1\r\nb=2\r\n", "a=2\n", "\ufeffa=2\nb=2\r\n"},
		{"a password would show", "settings.xml", "<password></password>\n", "<password>\nhunter2\n</password>\n", "<name></name>\n", conflict},
		{"JSON goes by key", "settings.json", `{"token": "", "a": 1}`, `{"token": "hunter2", "a": 1}`, `{"token": "", "a": 2}`, `{"token": "hunter2", "a": 2}`},
		{"it is not text", ".data", "a\x00\n", "a\x00\nb\n", "a\x00\nc\n", conflict},
	} {
		merged, clean := Merge(c.name, []byte(c.seen), []byte(c.present), []byte(c.wanted))
		if !clean {
			merged = []byte(conflict)
		}
		if string(merged) != c.want {
			t.Errorf("%s: got %q, want %q", c.about, merged, c.want)
		}
	}
}

func TestAnyChangesApplyInAnyOrder(t *testing.T) {
	const start = "[s0]\ntoken = hunter2\nk = 1\n[s1]\nurl = https://me:hunter2@host/\n"
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		versions, added := []string{string(secret.Redact([]byte(start)))}, [][2]string{}
		for i := range 4 {
			text, section, line := versions[i], fmt.Sprintf("[s%d]", random.IntN(4)), fmt.Sprintf("k%d = 1\n", i)
			if !strings.Contains(text, section) {
				text += section + "\n"
			}
			versions, added = append(versions, strings.Replace(text, section+"\n", section+"\n"+line, 1)), append(added, [2]string{section, line})
		}
		present, approved := []byte(start), random.Perm(4)[:1+random.IntN(4)]
		for _, i := range approved {
			var clean bool
			if present, clean = Merge(".gitconfig", []byte(versions[i]), present, []byte(versions[i+1])); !clean {
				t.Fatalf("%v of %q conflict", approved, versions)
			}
		}
		got := readSections(present).lines
		for i, change := range append(added, [2]string{"[s0]", "token = hunter2\n"}, [2]string{"[s1]", "url = https://me:hunter2@host/\n"}) {
			if slices.Contains(got[sectionID{name: change[0]}], change[1]) != (i >= len(added) || slices.Contains(approved, i)) {
				t.Fatalf("%v of %q gave %q, which is wrong about %q", approved, versions, present, change)
			}
		}
	}
}
