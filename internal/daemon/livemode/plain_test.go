package livemode

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"clawrun/internal/base/fixture"
	"clawrun/internal/format/shellparse"
)

func plainWorkspace(t *testing.T) (workspace string, steps func(argv ...string) ([]Step, bool)) {
	t.Helper()
	workspace = fixture.Must(filepath.EvalSymlinks(t.TempDir()))
	shell := exec.Command("sh", "-ec", `mkdir -p .git bin dir many; touch small 'a b' bin/stat dir/f; truncate -s 16M big linked; ln linked second
		ln -s / out; ln -s big symlink; cd many; seq 300 | xargs touch`)
	shell.Dir = workspace
	fixture.Must(shell.Output())
	env := map[string]string{"PATH": "bin:/usr/bin:/bin", "HOME": filepath.Dir(workspace)}
	return workspace, func(argv ...string) ([]Step, bool) {
		return PlainSteps(argv, workspace, workspace, func(name string) string { return env[name] })
	}
}

func TestPlainSteps(t *testing.T) {
	workspace, steps := plainWorkspace(t)
	for line, want := range map[string]string{
		`mv big new`:                                                "mv big new",
		`/bin/mv -v -- "a b" dir/`:                                  "mv a b dir/a b",
		`mkdir -p d && mv big sm* d; ls`:                            "set d; mv big d/big; mv small d/small",
		`cd dir && mv ../big . 2>&1`:                                "mv big dir/big",
		`git mv dir new && git status`:                              "mv dir new",
		`ln big new`:                                                "ln big new",
		`chmod -x big; chmod go-r big`:                              "set big; set big",
		`touch -d yesterday big`:                                    "set big",
		`echo "$(date) $X" >>big`:                                   "add big",
		`seq 3 | tee -a big >/dev/null`:                             "add big",
		"cat >>big <<EOF\n$(pwd) x\nEOF":                            "add big",
		`true && eval 'mv big new' && pwd -P >| /tmp/claude-12-cwd`: "mv big new",
	} {
		found, isPlain := steps("bash", "-c", line)
		var got []string
		for _, step := range found {
			got = append(got, strings.Join(strings.Fields(fmt.Sprint([]string{"mv", "ln", "set", "add"}[step.Act], " ", step.From, " ", step.Path)), " "))
		}
		if text := strings.ReplaceAll(strings.Join(got, "; "), workspace+"/", ""); !isPlain || text != want || !MayBePlain(shellparse.Read([]string{"bash", "-c", line})) {
			t.Errorf("%s gave %q, %t", line, text, isPlain)
		}
	}
}

func TestWhatIsNotPlain(t *testing.T) {
	_, steps := plainWorkspace(t)
	for _, line := range []string{
		"mv big small", "mv big ~/big", "mv big ../big", "mv big out/big", "mv symlink new", "mv big .git/x", "mv -b big new", "mv big $X", "mv big", "mv big {a,b}",
		"mv big new; mv small new", "mv dir new; chmod 600 new/f", "mv big new; rm new", "mv big new &", "X=1 mv big new", "(mv big new; make)", "stat big; mv big new",
		"chmod 000 big", "chmod a-r big", "chmod u= big", "chmod -R 700 dir", "ln -s big new", "tee big", "tee -- big", "echo x >big", "echo x >>symlink", "echo x >>~/log",
		"echo $(make) >>big", "echo ${x:=$(make)} >>big", "make >>big", "true || cd dir; mv big new", "cd; mv big new", "cd ''; mv big new", "git -c a=b mv big new", "mv 'big",
	} {
		if found, isPlain := steps("bash", "-c", line); isPlain {
			t.Errorf("%s gave %v", line, found)
		}
	}
	if _, isPlain := steps("bash", "-lc", "mv big new"); isPlain {
		t.Error("a login script may write to home")
	}
}

func TestOnlyWhatIsLargeIsWorthGoingLive(t *testing.T) {
	workspace, steps := plainWorkspace(t)
	for line, want := range map[string]bool{
		"mv big new": true, "mv many new": true, "mv linked new": true, "touch big small": true,
		"mv small new": false, "mv dir new": false, "touch many": false, "chmod 600 linked": false, "touch new": false,
	} {
		if found, isPlain := steps(strings.Fields(line)...); !isPlain || IsLarge(found) != want {
			t.Errorf("%s gave %v, %t", line, found, isPlain)
		}
	}
	fixture.Must(0, os.Rename(workspace+"/big", workspace+"/dir/big"))
	if found, _ := steps("mv", "dir", "new"); !IsLarge(found) {
		t.Error("a directory with a large file is not large")
	}
}
