package outside

import (
	"slices"
	"strings"
	"testing"

	"clawrun/internal/format/shellparse"
)

func TestWhichPathsALineNames(t *testing.T) {
	const home = "/nowhere/home"
	rules := Rules{Home: home, ToolDirs: []string{home + "/.config"}, Disposable: []string{"__pycache__"}}
	variables := map[string]string{"HOME": home, "RC": home + "/.rc"}
	for line, want := range map[string]string{
		"npm install":                    "",
		"cat .env ~/notes /etc/.x ~":     "",
		"ls ~/*":                         "",
		"echo x >>~/.rc":                 ".rc",
		`touch "$HOME/.a" ${HOME}/.b`:    ".a .b",
		"touch $RC":                      ".rc",
		"touch " + home + "/x/../.rc":    ".rc",
		"tool --config=~/.tool/rc":       ".tool/rc",
		`python3 -c 'open("~/.rc","w")'`: ".rc",
		"cd && touch .rc":                ".rc",
		"cd $HOME && touch .rc":          ".rc",
		"rm ~/.tool/*.log":               ".tool/*.log",
		"rm ~/.tool/log[12]":             ".tool/log*",
		"rm -r ~/lib/__pycache__":        "lib/__pycache__",
	} {
		named := rules.NamedBy(Command{Line: line, Text: shellparse.Read([]string{"sh", "-c", line}), Dir: "/nowhere/app", Getenv: func(name string) string { return variables[name] }})
		slices.Sort(named)
		if got := strings.ReplaceAll(strings.Join(named, " "), home+"/", ""); got != want {
			t.Errorf("%s names %q, want %q", line, got, want)
		}
	}
}

func TestWhatALineNamesWithoutSpellingItOut(t *testing.T) {
	const home = "/nowhere/home"
	rules := Rules{Home: home, ToolDirs: []string{home + "/.config"}}
	for _, c := range []struct {
		dir, line, path string
		want            bool
	}{
		{"/app", "cp conf/x ~/.config", "/.config/x", true},
		{"/app", "diff conf/x ~/.config", "/.config/x", false},
		{"/app", "cd ~/.tool && touch rc", "/.tool/rc", true},
		{"/.tool", "make", "/.tool", true},
		{"", "make", "", false},
	} {
		named := rules.NamedBy(Command{Line: c.line, Text: shellparse.Read([]string{"sh", "-c", c.line}), Dir: home + c.dir, Getenv: func(string) string { return home }})
		if slices.Contains(named, home+c.path) != c.want {
			t.Errorf("%+v: it names %q", c, named)
		}
	}
}
