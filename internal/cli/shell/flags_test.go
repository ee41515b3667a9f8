package shell

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
)

// words splits at commas, so that an argument may have spaces in it.
func words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func inDirWithScript(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("CLAUDE_CODE_SHELL_PREFIX", "")
	if err := os.WriteFile("build", nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOwnFlagsEndWhereTheCommandBegins(t *testing.T) {
	inDirWithScript(t)
	for _, c := range []struct {
		args, argv string
		viaBash    bool
		options    runOptions
	}{
		{"", "bash", true, runOptions{}},
		{"--,ls,--live", "ls,--live", false, runOptions{}},
		{"--live,--timeout,2s,--,ls", "ls", false, runOptions{live: true, timeout: 2 * time.Second}},
		{"--intent=tidy up,-lc,ls,--dry-run", "bash,-lc,ls,--dry-run", true, runOptions{intent: "tidy up"}},
		{"--dry-run,--norc,-c,ls", "bash,--norc,-c,ls", true, runOptions{dryRun: true}},
		{"ls -l", "bash,-c,ls -l", true, runOptions{}},
		{"build,--live", "bash,build,--live", true, runOptions{}},
	} {
		var options runOptions
		argv, viaBash, err := parseRun(options.bind(newFlagSet()), words(c.args), nil)
		if err != nil || !slices.Equal(argv, words(c.argv)) || viaBash != c.viaBash || options != c.options {
			t.Errorf("%s gives %q, through bash %t, with %+v (%v)", c.args, argv, viaBash, options, err)
		}
	}
}

func TestMisuseIsNamed(t *testing.T) {
	inDirWithScript(t)
	for args, want := range map[string]string{
		"--":                  "no command follows",
		"--workspace,--,ls":   "--workspace needs a value",
		"--profile=,--,ls":    `--profile cannot be ""`,
		"--timeout,-1s,--,ls": `--timeout cannot be "-1s"`,
		"--timeout,soon":      "soon",
		"--nope,--,ls":        "unknown flag --nope",
		"touch,ran":           "write `clawrun -- touch ran`",
	} {
		_, _, err := parseRun(new(runOptions).bind(newFlagSet()), words(args), nil)
		if err == nil || api.AsFailure(err).Kind != api.Misused || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, not %q", args, err, want)
		}
	}
}

func TestUnderAShellsNameAllArgumentsAreTheShells(t *testing.T) {
	for called, want := range map[string]string{
		"/a/bash,--version":  "bash,--version",
		"clawrun-bash,log":   "bash,log",
		"-bash":              "bash,--login",
		"dash,-c,ls":         "sh,-c,ls",
		"zsh,-f,-c,ls":       "bash,--noprofile,--norc,-c,ls",
		"/bash/clawrun,-c,x": "",
	} {
		if argv, is := asShell(words(called)[0], words(called)[1:]); is != (want != "") || !slices.Equal(argv, words(want)) {
			t.Errorf("%s runs %q", called, argv)
		}
	}
}

func TestOnlyAPlainWordMayBeAVerb(t *testing.T) {
	for args, want := range map[string]bool{"log": true, "--help": true, "--version": true, "-h": true, "": false, "-h,-c,ls": false, "-v": false, "./log": false, "ls -l": false, "--,log": false} {
		if mayBeVerb(words(args)) != want {
			t.Errorf("for %q it is not %t", args, want)
		}
	}
}
