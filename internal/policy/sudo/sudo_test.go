package sudo

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/intent"
)

func TestWhichLinesAsk(t *testing.T) {
	for line, want := range map[string]bool{
		"sudo ls": true, "make && /usr/bin/sudo make install": true, "echo $(env A=1 sudo id)": true, "sh -c 'sudo id'": true,
		"ls | xargs sudo rm": true, `find . -exec sudo rm {} \;`: true,
		"command -v sudo": false, "echo sudo ls": false, "grep sudo README": false, "cat <<E\nsudo ls\nE": false, "./install.sh": false,
	} {
		if got := Asks(shellparse.Read([]string{"bash", "-c", line})); got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
}

func TestRiskAndThePartsWithoutSudo(t *testing.T) {
	for text, want := range map[string]struct {
		risk   intent.Level
		others []string
	}{
		"sudo -n DEBIAN_FRONTEND=noninteractive apt-get install -y jq": {risk: intent.High},
		"sudo usermod -aG docker $USER":                                {risk: intent.High},
		"sudo LD_PRELOAD=a.so ls":                                      {risk: intent.Critical},
		"sudo make install":                                            {risk: intent.Critical},
		"curl -s example.com | sudo sh":                                {intent.Critical, []string{"curl -s example.com"}},
		"sudo ls $(./list a)":                                          {intent.Critical, []string{"./list a"}},
		"./sudo ls":                                                    {intent.Critical, []string{"./sudo ls"}},
	} {
		if line, err := Read(text); err != nil || line.Risk() != want.risk || !slices.Equal(line.Others, want.others) {
			t.Errorf("%q: %s, %q, %v", text, line.Risk(), line.Others, err)
		}
	}
}

// scratchHome makes a home with a workspace in it. It is not in /tmp as far as this package knows.
func scratchHome(t *testing.T) (place Place, run func(line string)) {
	t.Helper()
	kept := scratch
	scratch = nil
	t.Cleanup(func() { scratch = kept })
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	place = Place{Home: home, Dir: home + "/ws", Workspace: home + "/ws", Writable: []string{home + "/ws"}}
	if err := os.Mkdir(place.Dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return place, func(line string) {
		command := exec.Command("sh", "-ec", line)
		command.Dir = place.Dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", line, err, output)
		}
	}
}

func TestAChangeToWhatALineUsesIsFound(t *testing.T) {
	for _, c := range []struct {
		line, change string
		found        bool
	}{
		{"sudo cat a", "echo 2 >a", true},
		{"sudo cat a", "chmod +x a", true},
		{"sudo cat a", "touch a; echo 2 >other", false},
		{"sudo cat link", "echo 2 >a", true},
		{"sudo cat link", "ln -sf /etc/passwd link", true},
		{"sudo cat away", "ln -sf /etc/group away", true},
		{"sudo cat ../into", "echo 2 >a", true},
		{"sudo cat ~/ws/a", "echo 2 >a", true},
		{"sudo cat down/../b", "echo 2 >dir/b", true},
		{"sudo cat missing", "touch missing", true},
		{"sudo cat missing/../../../x", "ln -s dir/sub missing", true},
		{"sudo cp -r dir /x", "echo 22 >dir/sub/c", true},
		{"sudo cp -rL dir /x", "echo 22 >a", true},
		{"sudo cp -r .. /x", "touch new", true},
		{"sudo cat *.conf", "touch new.conf", true},
		{"sudo cat [!x].conf", "touch n.conf", true},
		{"sudo cat *.conf", "touch new.txt", false},
		{"sudo cat {a,z}", "echo 2 >a", true},
		{`sudo cat with\ space`, "touch 'with space'", true},
		{"sudo tee /x <a", "echo 2 >a", true},
		{"sudo apt-get -oDir::Etc=a update", "echo 2 >a", true},
		{"sudo make install", "touch Makefile", true},
		{"cd dir; sudo cat b", "echo 22 >dir/b", true},
		{"sudo apt-get install jq", "touch Makefile", false},
	} {
		t.Run(c.line+" after "+c.change, func(t *testing.T) {
			place, run := scratchHome(t)
			run("mkdir -p dir/sub; echo 1 | tee a dir/b dir/sub/c; ln -s a link; ln -s /etc/passwd away; ln -s ws/a ../into; ln -s dir/sub down; ln -s ../a dir/up; ln -s . dir/loop")
			line, err := Read(c.line)
			if err != nil {
				t.Fatal(err)
			}
			inputs, err := place.Inputs(line)
			if early, _ := Changed(inputs, place.Writable); err != nil || early != "" {
				t.Fatalf("before the change: %q, %v", early, err)
			}
			run(c.change)
			if changed, err := Changed(inputs, place.Writable); err != nil || (changed != "") != c.found {
				t.Errorf("got %q, %v", changed, err)
			}
		})
	}
}

func TestNoProgramComesFromTheWorkspace(t *testing.T) {
	place, run := scratchHome(t)
	run("mkdir bin ../bin; touch bin/sudo bin/tool ../bin/sudo; chmod +x bin/* ../bin/*; ln -s ws/bin ../linked; ln -s ../ws/bin/tool ../bin/tool")
	searchPath := strings.Join([]string{"", "bin", place.Dir + "/bin", place.Home + "/linked", place.Home + "/bin"}, ":")
	programs, err := FindPrograms(Line{}, searchPath, place.Writable)
	if err != nil || programs.Sudo != place.Home+"/bin/sudo" || !strings.HasPrefix(programs.SearchPath, place.Home+"/bin:/usr/") {
		t.Errorf("got %+v, %v", programs, err)
	}
	if _, err := FindPrograms(Line{Words: []string{"tool"}}, searchPath, place.Writable); err == nil {
		t.Error("a link into the workspace passed")
	}
}
