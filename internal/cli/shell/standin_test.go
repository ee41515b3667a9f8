package shell

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyDashCIsALine(t *testing.T) {
	for args, want := range map[string]bool{
		"-c ls": true, "-lc ls": true, "-i -c ls": true, "-o pipefail -c ls": true, "--noprofile --norc -ec ls": true, "--rcfile rc -c ls": true,
		"": false, "script -c": false, "-e script -c": false, "-- -c": false, "-o noclobber script": false, "--norc script": false, "- -c": false,
	} {
		if got := takesLine(strings.Fields(args)); got != want {
			t.Errorf("sh %s: %v", args, got)
		}
	}
}

func TestExportsAreReadAsBashPrintsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", `"`, "'", `\`, "$", "`", "\n", "\t", "\x1b", "\x01", "\x7f", "é", "\xff", "=", "\ndeclare -x V0=\"other\"", "0"}
	for _, locale := range []string{"C", "C.UTF-8"} {
		want := map[string]string{}
		bash := exec.Command("bash", "-c", `export UNSET; printf '\n# exports\n'; declare -xp`)
		bash.Env = []string{"LC_ALL=" + locale}
		for i := range 200 {
			name := "V" + strings.Repeat("0", i)
			for range random.IntN(6) {
				want[name] += pieces[random.IntN(len(pieces))]
			}
			bash.Env = append(bash.Env, name+"="+want[name])
		}
		printed, err := bash.Output()
		if err != nil {
			t.Fatal(err)
		}
		got := exportsOf(string(printed))
		for name, value := range want {
			if got[name] != value {
				t.Errorf("read %q for %q", got[name], value)
			}
		}
	}
}

func TestASnapshotGivesOnlyItsVariables(t *testing.T) {
	snapshot := filepath.Join(t.TempDir(), "shell_snapshots", "s.sh")
	text := "touch ran\n# exports\n" + `declare -x PATH="/login"` + "\n" + `declare -x OWN="old"` + "\n" + `declare -x CLAWRUN_RUN="old"` + "\n" + `declare -x NEW="new"` + "\n"
	if os.Mkdir(filepath.Dir(snapshot), 0o700) != nil || os.WriteFile(snapshot, []byte(text), 0o600) != nil {
		t.Fatal("cannot write the snapshot")
	}
	for name, value := range map[string]string{"PATH": "/a/codex-path:/other", "OWN": "own", "CLAWRUN_RUN": "run", "NEW": ""} {
		t.Setenv(name, value)
	}
	prologue := "SET=\"${OWN+x}\"\nif . '" + snapshot + "' >/dev/null 2>&1; then :; fi\n"
	line := applySnapshot(prologue + "\nexec '/.clawrun/stand-ins/bash' -c 'echo '\"'\"'a'\"'\"'\nls'")
	if got := os.ExpandEnv("$PATH $OWN $CLAWRUN_RUN $NEW"); line != "echo 'a'\nls" || got != "/a/codex-path:/login own run new" {
		t.Errorf("the line is %q, with %s", line, got)
	}
	if got := applySnapshot(prologue + "\nexec '/.clawrun/stand-ins/bash' -c 'ls' 'more'"); got != prologue+"\nexec '/bin/bash' -c 'ls' 'more'" {
		t.Errorf("an unknown form became %q", got)
	}
}
