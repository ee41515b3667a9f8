package readers

import (
	"strings"
	"testing"

	"clawrun/internal/format/shellparse"
)

func TestLikely(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			"git status", "git -C sub -c color.ui=never --no-pager diff HEAD | head -n 40", "git status -s && git branch --show-current",
			"grep -rn x . || true", "grep --recursive x . 2>/dev/null | wc -l", "rg x | sort | uniq -c", "cd src; /usr/bin/find . -name '*.go' -print0 | xargs -0 -n 50 grep -l x",
			"fdfind x", "du -sh .", "ls -lR", "tree -L 2", "git log -3 2>&1 | sed -n 1,5p", `echo "$(git ls-files | wc -l)"`, "rg x >/tmp/found",
			`bash -lc "git status"`, `source /h/.claude/shell-snapshots/s.sh && eval 'rg x' \< /dev/null && pwd -P >| /tmp/claude-1-cwd`,
			"shopt -u promptvars; { rg x; }; code=$?; pgrep -g 0 >/tmp/shell_pgrep_1.tmp 2>&1; exit $code",
		},
		false: {
			"", "true", "cat a", "ls -l", "grep x a", "grep -e x --color a", "git", "git rev-parse HEAD", "git commit -m status", "git status && git add .",
			"find . -delete", "find . -exec rm {} +", "find . -fprint a", "find . -writable", "fd x -X rm", "tree -o a",
			"rg --pre=./a x", "grep -r -D read x .", "rg x | sort -uo a", "rg -l x | xargs sed -i s/x/y/", "rg -l x | xargs -I{} rm {}", "rg x | tee a",
			"git diff >a", "git diff >>$log", "git status; make", "git status &", "echo $(make); rg x", "find /", "grep -r x /proc/7/fd", "$search x", `eval 'rg x; make'`,
		},
	} {
		for _, line := range lines {
			argv := []string{"bash", "-c", line}
			if got := Likely(argv, shellparse.Read(argv)); got != want {
				t.Errorf("%q: got %v", line, got)
			}
		}
	}
}

func TestReads(t *testing.T) {
	for _, c := range []struct {
		file, line string
		want       bool
	}{
		{"/usr/bin/grep", "grep x a", true},
		{"/usr/bin/dash", "sh -c make", true},
		{"/usr/lib/git-core/git", "git status --porcelain=2", true},
		{"/h/.local/share/claude/versions/2.1.0", "ugrep -r x", true},
		{"/h/node_modules/claude-code/bin/claude.exe", "bfs . -name a", true},
		{"/h/node_modules/claude-code/bin/claude.exe", "bfs . -delete", false},
		{"/h/node_modules/claude-code/bin/claude.exe", "claude -p hello", false},
		{"/usr/bin/find", "grep . -delete", false},
		{"/usr/bin/git", "git gc", false},
		{"/usr/bin/python3.11", "rg a.py", false},
		{"/usr/bin/env", "env grep", false},
	} {
		if got := Reads(c.file, strings.Fields(c.line)); got != c.want {
			t.Errorf("%s as %q: got %v", c.file, c.line, got)
		}
	}
}
