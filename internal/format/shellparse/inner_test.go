package shellparse

import (
	"strings"
	"testing"
)

func TestInnerFindsTheLineOfAShell(t *testing.T) {
	for argv, want := range map[string]string{
		"sh -c ls": "ls", "/bin/bash --noprofile --norc -c ls": "ls", "zsh -f -c ls": "ls", "bash -lc ls": "ls",
		"bash -c -l ls": "ls", "bash -i -c ls": "ls", "bash -o pipefail -c ls": "ls",
		"": "", "bash": "", "bash -c": "", "bash script": "", "python -c ls": "", "sh -c ls name argument": "",
	} {
		if got, found := Inner(strings.Fields(argv)); found != (want != "") || found && got != want {
			t.Errorf("%q gives %q, %t; want %q", argv, got, found, want)
		}
	}
}

func TestInnerLeavesOutWrappers(t *testing.T) {
	const claude = "source /home/u/.claude/shell-snapshots/snapshot-bash-1.sh 2>/dev/null || true && shopt -u extglob 2>/dev/null || true && "
	const gemini = "shopt -u promptvars nullglob; "
	for line, want := range map[string]string{
		claude + `eval 'make test' \< /dev/null && pwd -P >| /tmp/claude-1a2b-cwd`:                            "make test",
		claude + `eval 'echo '"'a b'"' >f; rm g' < /dev/null && pwd -P >| /var/tmp/claude-0-cwd`:              "echo 'a b' >f; rm g",
		gemini + "{ rm a; rm b; }; __code=$?; pgrep -g 0 >/tmp/gemini-shell-x/bgpids.tmp 2>&1; exit $__code;": "rm a; rm b",
		gemini + "(\nsleep 9 &\n); __code=$?; jobs -p >/tmp/gemini-shell-x/bgpids.tmp; exit $__code":          "sleep 9 &",
		"if . '/home/u/.codex/shell_snapshots/1.sh' >/dev/null 2>&1; then :; fi\n\nexec '/bin/bash' -c 'ls'":  "ls",
		"source ~/.claude/shell-snapshots/s.sh && eval ls":                                                    "ls",
		`set -e; bash -c "true; eval 'ls'"`:                                                                   "ls",
		openClawsPath + "make; ls":                                                                            "make; ls",
	} {
		if got, found := Inner([]string{"bash", "-c", line}); got != want || !found {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestInnerHidesNoChange(t *testing.T) {
	for _, rest := range []string{
		"rm f", "cd /", "eval 'rm f'", "(rm f)", "true | rm f", "true &", "if true; then :; else rm f; fi", "for f in *; do rm $f; done",
		"eval() { rm f; }", "trap 'rm f' EXIT", "exec rm f", "jobs -x rm f", "unset 'a[$(rm f)]'", "if then (",
		": >f", "pwd >>f", "true &>f", "true >&f", "exec 3<>f", "{ :; } >f",
		": >/tmp/f", ": >/tmp/../etc/f", ": >notes-cwd", "x=../etc/f; : >/tmp/$x", "x='/../../etc/f'; : >/tmp/claude-$x-cwd",
		": $(rm f)", ": `rm f`", ": <(rm f)", "x=$(rm f)", "export x=$(rm f)", "x=($(rm f))", ": ${HOME:+$(rm f)}", "x[$(rm f)]=1",
		": <<E\n$(rm f)\nE", ": <</dev/null\n$(rm f)\n/dev/null", "x='$(rm f)'; : ${x@P}", "x='a[$(rm f)]'; : $((x))", "declare 'x[$(rm f)]=1'",
		"x='rm f '; ${x}true", "x='rm f '; ${x}exec true", "${x:-true} f",
		"source f", ". ./.claude/f", ". /home/u/.claude/shell-snapshots/../../f", "x='f '; . $x/.claude/shell-snapshots/s.sh",
	} {
		line := "set -e; eval 'ls'; " + rest
		if got, _ := Inner([]string{"bash", "-c", line}); got != line {
			t.Errorf("%q is shown as %q", line, got)
		}
	}
	for _, line := range []string{
		"true; eval ls >f", "true; (ls) >/tmp/f", "true; eval ls &", "x='rm f;'; true; eval $x ls", "true; BASH_ENV=f bash -c ls", "true; sh -c '$0' rm",
	} {
		if got, _ := Inner([]string{"bash", "-c", line}); got != line {
			t.Errorf("%q is shown as %q", line, got)
		}
	}
}
