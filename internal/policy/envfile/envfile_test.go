package envfile

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/format/dotenv"
	"clawrun/internal/policy/placeholder"
)

var anyPlaceholder = regexp.MustCompile(`clawrun0placeholder0[0-9a-f]{16}`)

func show(s Set, content string) string { return string(s.Show(".env", []byte(content))) }

// In these, each § stands for a secret, and is shown as a placeholder.
var forms = []string{
	"API_KEY=§", "export API_KEY = '§' # mine", `DB_PASSWORD="§"`, "# OLD_TOKEN=§", "## export API_KEY=\"§\"", "TOKEN: §", "  SECRET=`§`",
	"DATABASE_URL=postgres://me:§@db:5432/app?sslmode=require", "REMOTE='https://§@example.com/x'", "JDBC=jdbc:mysql://db/app?user=me&password=§&ssl=1",
	"PORT=3000 # was TOKEN=§", "NOTE=\"one\nINNER_TOKEN=§\nthree\"", `CONFIG={"user": "me", "password": "§"}`,
	"PORT=3000", "DEBUG=true", "", "# a comment", "EMPTY_KEY=", "EMPTY_KEY= # none", "OTHER_KEY=${API_KEY}", "URL=postgres://me:${DB_PASSWORD}@db/app", "not an assignment", "名前=値",
}

func TestShow(t *testing.T) {
	cases := map[string]string{
		"KEY=\"-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\"\nA=1": "KEY=\"§\"\nA=1",
		"KEY=-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\nA=1":     "KEY=§\nA=1",
		"# KEY='one\n# two'\nA=1":           "# KEY='§'\nA=1",
		`KEY="a\"b" # c`:                    `KEY="§" # c`,
		"KEY=\"ab\"cd\nA=\"1\"":             "KEY=§\nA=\"1\"",
		"KEY=\"open\nA=1":                   "KEY=§\nA=1",
		"KEY=a#b c":                         "KEY=§",
		"KEY=$ecret":                        "KEY=§",
		"KEY=${OTHER:-fallback}":            "KEY=§",
		"URL=redis://:p@ss@cache":           "URL=redis://:§@cache",
		"URL=postgres://a:b@db/?password=c": "URL=§",
		"# was ghp_" + strings.Repeat("a", 36) + " before": "# was ghp_§ before",
	}
	for _, form := range forms {
		cases[strings.ReplaceAll(form, "§", "hunter2")] = form
	}
	for content, want := range cases {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text+"\n", "\n", "\r\n") },
		} {
			if got := anyPlaceholder.ReplaceAllString(show(Set{}, saved(content)), "§"); got != saved(want) {
				t.Errorf("%q is shown as %q", saved(content), got)
			}
		}
	}
	for _, unreadable := range []string{"K\x00E\x00Y\x00=\x00hunter2", "KEY=hunter2\n" + strings.Repeat("#", dotenv.Largest)} {
		_, err := Set{}.Keep(".env", []byte(unreadable), []byte("A=1"))
		if got := show(Set{}, unreadable); strings.Contains(got, "hunter2") || err == nil {
			t.Errorf("an unreadable file is shown as %.40q, and its edit gives %v", got, err)
		}
	}
}

func TestTheValueThatCountsHasTheEnvironmentsPlaceholder(t *testing.T) {
	shown := dotenv.Parse(Set{}.Show(".env", []byte("KEY=a\nKEY=\"b\\nc\"\n#KEY=d\n")))
	if want := placeholder.For("KEY", ""); len(shown) != 2 || shown[0].Value == want || dotenv.Lookup(shown, "KEY") != want {
		t.Errorf("got %v", shown)
	}
}

func TestLoginsAndCommittedValuesStay(t *testing.T) {
	s := Set{
		Committed: func(string) []byte { return []byte("TEST_KEY=dummy\nAPI_KEY=fill-in") },
		IsLogin:   func(_, value string, _ func(string) string) bool { return strings.HasSuffix(value, "@localhost/app") },
	}
	const want = "TEST_KEY=dummy\nAPI_KEY=§\nDB_PASS=a\nA=postgres://me:${DB_PASS}@localhost/app\nB=postgres://me:b@localhost/app\nC=postgres://me:§@far/app\nD=postgres://me:${API_KEY}@localhost/app"
	content := strings.ReplaceAll(want, "§", "hunter2")
	shown := show(s, content)
	if got := anyPlaceholder.ReplaceAllString(shown, "§"); got != want {
		t.Errorf("got %q", got)
	}
	if kept, err := s.Keep(".env", []byte(content), []byte(strings.Replace(shown, "@far", "@localhost", 1))); err == nil {
		t.Errorf("another server's password became a login: %q", kept)
	}
}

func TestKeep(t *testing.T) {
	const original, refused = "A=1\nKEY='a b'\n", "refused"
	for edit, want := range map[string]string{
		"KEY='§'\nA=2":                    "KEY='a b'\nA=2",
		"export KEY=§":                    "export KEY='a b'",
		"# KEY='§'\nKEY=new":              "# KEY='a b'\nKEY=new",
		"KEY=new":                         "KEY=new",
		"A=1":                             "A=1",
		"KEY='§'\nB=§\nB_KEY=§":           "KEY='a b'\nB=§\nB_KEY=§",
		"B='§'":                           refused,
		"B_KEY='§'":                       refused,
		"KEY=x§":                          refused,
		"# §":                             refused,
		"KEY='§'\nKEY=sk-§":               refused,
		"KEY=" + placeholder.For("B", ""): refused,
	} {
		filled := strings.NewReplacer("§", placeholder.For("KEY", ""))
		kept, err := Set{}.Keep(".env", []byte(original), []byte(filled.Replace(edit)))
		if err != nil {
			kept = []byte(refused)
		}
		if string(kept) != filled.Replace(want) {
			t.Errorf("%q gives %q, %v", edit, kept, err)
		}
	}
}

func TestEditsKeepSecretsAndNeverShowThem(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		var lines []string
		for i := range 1 + random.IntN(10) {
			lines = append(lines, strings.ReplaceAll(forms[random.IntN(len(forms))], "§", fmt.Sprint("hunter", i))+"\n")
		}
		original := strings.Join(lines, "")
		shown := show(Set{}, original)
		rest, shownLines := strings.SplitAfter(shown, "\n"), []string{}
		for _, line := range lines {
			count := strings.Count(line, "\n")
			shownLines, rest = append(shownLines, strings.Join(rest[:count], "")), rest[count:]
		}
		var edited, want string
		for _, i := range random.Perm(len(lines))[random.IntN(len(lines)):] {
			edited, want = edited+shownLines[i], want+lines[i]
		}
		if kept, err := (Set{}).Keep(".env", []byte(original), []byte(edited)); err != nil || string(kept) != want {
			t.Fatalf("seed %d: moving the lines of %q gives %q, %v", seed, original, kept, err)
		}
		pieces := append(anyPlaceholder.FindAllString(shown, -1), "\n", "\r", `"`, "'", "#", " ", "=", "X=", "${", "}", `\`, "@", "/", "KEY=", "\x00")
		for edited = shown; len(edited) < len(shown)+100 && random.IntN(12) > 0; {
			at := random.IntN(len(edited) + 1)
			edited = edited[:at] + pieces[random.IntN(len(pieces))] + edited[min(len(edited), at+random.IntN(4)):]
			if kept, err := (Set{}).Keep(".env", []byte(original), []byte(edited)); err == nil && strings.Contains(show(Set{}, string(kept)), "hunter") {
				t.Fatalf("seed %d: the edit %q shows a secret of %q", seed, edited, original)
			}
		}
	}
}

func TestList(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{".env.local", ".env.example", ".env.sample", "apps/web/.env", "deep/.env"} {
		if name = filepath.Join(dir, name); os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, nil, 0o600) != nil {
			t.Fatal("cannot make", name)
		}
	}
	s := Set{Workspace: dir, Patterns: []string{".env", ".env.*", ".env.sample", "apps/*/.env", "missing/.env"}}
	if got := s.List(); !slices.Equal(got, []string{".env", ".env.local", ".env.sample", "apps/web/.env"}) {
		t.Errorf("got %q", got)
	}
	if outer := s.From(filepath.Dir(dir)); !outer.Has(filepath.Base(dir)+"/.env") || outer.Has(".env") || !s.From(dir).Has(".env") {
		t.Errorf("got %q", outer.Patterns)
	}
}
