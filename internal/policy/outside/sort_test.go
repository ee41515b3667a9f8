package outside

import (
	"errors"
	"os"
	"path"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// treeOf makes a tree from a list of names. A final / makes a directory, ! an opaque one, and - a whiteout.
func treeOf(t *testing.T, names string) string {
	t.Helper()
	top := t.TempDir()
	for name := range strings.FieldsSeq(names) {
		file := path.Join(top, strings.TrimRight(name, "!-"))
		err := os.MkdirAll(path.Dir(file), 0o700)
		switch name[len(name)-1] {
		case '/':
			err = errors.Join(err, os.Mkdir(file, 0o700))
		case '!':
			err = errors.Join(err, os.Mkdir(file, 0o700), unix.Setxattr(file, "user.overlay.opaque", []byte("y"), 0))
		case '-':
			err = errors.Join(err, unix.Mknod(file, unix.S_IFCHR, 0))
		default:
			err = errors.Join(err, os.WriteFile(file, nil, 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func TestWhatBecomesOfAWrite(t *testing.T) {
	home := treeOf(t, "Downloads/a lib/x.py .bashrc .tool/state .config/git/config .ssh/config xdg/")
	in := func(names string) (paths []string) {
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, path.Join(home, name))
		}
		return paths
	}
	short := func(paths []string) string { return strings.ReplaceAll(strings.Join(paths, " "), home+"/", "") }
	type result struct{ visible, settings, private, removals, unreached string }
	for name, c := range map[string]struct {
		upper, named, movedFrom string
		want                    result
	}{
		"nothing":                     {},
		"a visible file":              {upper: "Downloads/b", want: result{visible: "Downloads"}},
		"a visible removal":           {upper: "Downloads-", want: result{visible: "Downloads"}},
		"a new, empty project":        {upper: "new!", want: result{visible: "new"}},
		"a tool's files":              {upper: ".lesshst .tool/state", want: result{private: ".lesshst .tool/state"}},
		"a tool's removal":            {upper: ".tool/state-", want: result{removals: ".tool/state"}},
		"a replaced directory":        {upper: ".tool!", want: result{removals: ".tool"}},
		"an XDG directory in sight":   {upper: "xdg/state", want: result{private: "xdg/state"}},
		"a setting":                   {upper: ".bashrc", want: result{settings: ".bashrc"}},
		"a setting beside a tool's":   {upper: ".config/git/config .config/store! .config/store/x", want: result{settings: ".config/git", private: ".config/store"}},
		"a removal above a setting":   {upper: ".config-", want: result{settings: ".config"}},
		"a named file":                {upper: ".tool/rc .tool/state", named: ".tool/rc", want: result{settings: ".tool/rc", private: ".tool/state"}},
		"a named shared directory":    {upper: ".config/x", named: ".config", want: result{private: ".config/x"}},
		"a hidden path":               {upper: ".ssh! .ssh/config", want: result{private: ".ssh"}},
		"a named hidden path":         {upper: ".ssh! .ssh/config", named: ".ssh/config", want: result{private: ".ssh/config", unreached: ".ssh/config"}},
		"bytecode":                    {upper: "lib/__pycache__! lib/__pycache__/x.pyc"},
		"bytecode and an edit":        {upper: "lib/__pycache__! lib/x.py", want: result{visible: "lib"}},
		"named bytecode":              {upper: "lib/__pycache__!", named: "lib/__pycache__", want: result{visible: "lib"}},
		"a move out of sight":         {upper: ".tool/moved", movedFrom: "Downloads/a", want: result{visible: ".tool/moved"}},
		"a move from beside home":     {upper: ".tool/moved", movedFrom: "../app/.env", want: result{visible: ".tool/moved"}},
		"a move between tools' files": {upper: ".tool/moved", movedFrom: ".other/x", want: result{private: ".tool/moved"}},
	} {
		rules := Rules{Home: home, ToolDirs: in(".config xdg"), Settings: in(".bashrc .config/git"), Hidden: in(".ssh"), Named: in(c.named), Disposable: []string{"__pycache__"}}
		if c.movedFrom != "" {
			rules.Moves = map[string]string{home + "/.tool/moved": path.Join(home, c.movedFrom)}
		}
		var s Sorted
		err := rules.Sort(&s, home, treeOf(t, c.upper))
		if got := (result{short(s.Visible), short(s.Settings), short(s.Private), short(s.Removals), short(s.Unreached)}); got != c.want || err != nil {
			t.Errorf("%s: got %+v, %v, want %+v", name, got, err, c.want)
		}
	}
}

func TestANewModeOfHomeIsVisible(t *testing.T) {
	home, upper := t.TempDir(), t.TempDir()
	var sorted Sorted
	err := errors.Join(os.Chmod(home, 0o750), os.Chmod(upper, 0o700), Rules{Home: home}.Sort(&sorted, home, upper))
	if err != nil || len(sorted.Visible) != 1 || sorted.Visible[0] != home {
		t.Errorf("got %+v, %v", sorted, err)
	}
}
