package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

const everydayStart = `
	mkdir -p src/lib docs empty; printf 'b\na\nc\na\n' >words; echo '# Title' >README.md; echo one >src/a.txt; echo two >src/lib/b.txt
	echo doc >docs/guide.md; echo linked >left; ln left right; ln -s src/a.txt shortcut; seq 1000 >numbers
	printf 'int main(void) { return 3; }\n' >main.c; printf 'main: main.c\n\tcc -o $@ $<\nclean:\n\trm -f main\n' >Makefile
	find . -exec touch -h -d 2001-01-01 {} +`

// A day's commands give the same output, exit status and files bare, staged and
// live, and rolling them all back gives the starting tree.
func TestEverydayCommands(t *testing.T) {
	text, err := os.ReadFile(suite + "/everyday.sh")
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	if len(lines) < 100 {
		t.Fatalf("there are only %d lines", len(lines))
	}
	// An index holds inode numbers, and some files the path of their repository.
	varying := regexp.MustCompile(`(?m)^.*(\.git/.*(index|gitdir|config|logs/.*|FETCH_HEAD)|/\.git)\b.*\n`)
	day := func(m machine, prefix ...string) (outcomes []string) {
		for _, line := range lines {
			argv := append(slices.Clone(prefix), "bash", "-c", line)
			command := m.command(argv[0], argv[1:]...)
			command.Env = append(command.Env, "GIT_AUTHOR_DATE=2001-01-01T00:00Z", "GIT_COMMITTER_DATE=2001-01-01T00:00Z", "PYTHONDONTWRITEBYTECODE=1")
			output, _ := command.CombinedOutput()
			outcomes = append(outcomes, fmt.Sprintf("%sexit %d\n%s", strings.ReplaceAll(string(output), m.workspace, "."), command.ProcessState.ExitCode(),
				varying.ReplaceAllString(withoutTimes(withoutLinkCounts(describe(t, m.workspace, treedump.Visible))), "")))
		}
		return outcomes
	}
	bare := newMachine(t)
	bare.run(t, "sh", "-ec", everydayStart)
	want := day(bare, powerless()...)
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.run(t, "sh", "-ec", everydayStart)
			start := m.tree(t)
			for i, got := range day(m, "clawrun", flagFor(mode), "--") {
				if got != want[i] {
					t.Fatalf("%s\n%s", lines[i], treedump.Difference(want[i], got))
				}
			}
			for _, op := range decode[[]api.Operation](t, m.run(t, "clawrun", "log", "--all", "--json")) {
				m.rollBack(t, op.ID)
			}
			end := m.tree(t)
			if mode == "live" { // where reading a file moves its access time, as it does anywhere
				accessTimes := regexp.MustCompile(` atime=\{.*?\}`)
				start, end = accessTimes.ReplaceAllString(start, ""), accessTimes.ReplaceAllString(end, "")
			}
			if difference := treedump.Difference(start, end); difference != "" {
				t.Fatalf("the workspace is wrong after rolling everything back:\n%s", difference)
			}
		})
	}
}
