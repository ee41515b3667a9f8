package shellparse

import (
	"strings"
	"testing"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`if false; then echo ${x@Q"z"}; fi`, "exit 0; echo {1..999999999}", "cat <<E; a\n$(b)\nE\nc | sh &", "a; (b; 'c", "a\x00b; { c; }; true",
		`source /h/.claude/shell-snapshots/s.sh && eval 'make test' \< /dev/null && pwd -P >| /tmp/claude-1-cwd`,
		"true; (a)", "case $x in a) b;; esac; f() { [[ a =~ b ]]; }; echo $((x++)) ${y:1:2} ${z//a/b} `c` <(d) @(e|f)", "sh -c", "env -i timeout 1 eval",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		argv := []string{"bash", "-c", "--", text}
		read := Read(argv)
		if len(read.Programs) != len(read.All) {
			t.Fatalf("%d programs for %d commands", len(read.Programs), len(read.All))
		}
		for _, found := range read.All {
			if len(found) == 0 {
				t.Fatal("a command has no words")
			}
		}
		read.Matches([]string{"npm run dev", "*vite$"})
		Inner(argv)
		ClaudesLine(argv)
		if words := strings.Split(text, " "); words[0] != "" {
			Read(words)
			IsInteractive(words, true)
		}
	})
}
