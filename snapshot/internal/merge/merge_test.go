package merge

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var rounds = flag.Int("rounds", 1, "compare this many times as many merges with git")

// kind describes texts, and how they are edited.
type kind struct {
	name  string
	cases int
	// A text has up to so many lines. One in unique of them occurs only once, and the others come from so few.
	lines, unique, few int
	// Each side makes up to so many edits, of up to so many lines each, and so do both alike.
	edits, span int
}

var kinds = []kind{
	{name: "distinct lines", cases: 100, lines: 16, unique: 1, few: 1, edits: 2, span: 2},
	{name: "repeated lines", cases: 300, lines: 24, unique: 20, few: 3, edits: 2, span: 3},
	{name: "source code", cases: 150, lines: 300, unique: 2, few: 4, edits: 3, span: 25},
	{name: "large files", cases: 4, lines: 60_000, unique: 2, few: 50, edits: 6, span: 900},
}

func (k kind) newLines(random *rand.Rand, count int) (lines []string) {
	for range count {
		if random.IntN(k.unique) == 0 {
			lines = append(lines, fmt.Sprintln("line", random.Uint32()))
		} else {
			lines = append(lines, strings.Repeat("}", random.IntN(k.few))+"\n")
		}
	}
	return lines
}

// edited replaces some runs of lines with new ones, with copies of others, or with nothing.
func (k kind) edited(random *rand.Rand, lines []string, edits int) []string {
	lines = slices.Clone(lines)
	span := func() (from, to int) {
		from = random.IntN(len(lines) + 1)
		return from, min(len(lines), from+random.IntN(k.span+1))
	}
	for range edits {
		added := k.newLines(random, random.IntN(k.span+1))
		if from, to := span(); random.IntN(3) == 0 {
			added = slices.Clone(lines[from:to])
		}
		from, to := span()
		lines = slices.Replace(lines, from, to, added...)
	}
	return lines
}

// savings are the ways in which editors save a text.
var savings = []func(string) string{
	func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	func(text string) string { return strings.TrimSuffix(text, "\n") },
	func(text string) string { return "\xef\xbb\xbf" + text },
	func(text string) string { return strings.ReplaceAll(text, "line", "l\xe9\xff") },
	func(text string) string { return text + "\x00\n" },
}

// texts returns a base, ours and theirs.
func (k kind) texts(random *rand.Rand) (texts [3][]byte) {
	base := k.newLines(random, random.IntN(k.lines+1))
	shared := k.edited(random, base, random.IntN(k.edits+1)*random.IntN(2))
	var sides [3]string
	for i, lines := range [][]string{base, k.edited(random, shared, 1+random.IntN(k.edits)), k.edited(random, shared, 1+random.IntN(k.edits)/2)} {
		sides[i] = strings.Join(lines, "")
	}
	for _, save := range savings {
		choices := [][]int{{0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0}, {1}, {0, 1}, {1, 2}}
		if choice := random.IntN(5 * len(choices)); choice < len(choices) {
			for _, side := range choices[choice] {
				sides[side] = save(sides[side])
			}
		}
	}
	for i, side := range sides {
		texts[i] = []byte(side)
	}
	return texts
}

func mergeWithGit(t *testing.T, dir string, texts [3][]byte) (merged []byte, clean bool) {
	t.Helper()
	for i, name := range []string{"base", "ours", "theirs"} {
		if err := os.WriteFile(filepath.Join(dir, name), texts[i], 0o600); err != nil {
			t.Fatal(err)
		}
	}
	git := exec.Command("git", "merge-file", "-p", "ours", "base", "theirs")
	git.Dir, git.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	merged, err := git.Output()
	// Up to 127, its status counts the conflicts.
	if exit, is := errors.AsType[*exec.ExitError](err); err != nil && (!is || exit.ExitCode() > 127 && !bytes.Contains(exit.Stderr, []byte("binary"))) {
		t.Fatal(err)
	}
	return merged, err == nil
}

func TestTextMergesAsGitDoes(t *testing.T) {
	dir, total := t.TempDir(), map[bool]int{}
	for _, k := range kinds {
		verdicts, differing := map[bool]int{}, 0
		for seed := range uint64(k.cases * *rounds) {
			texts := k.texts(rand.New(rand.NewPCG(seed, 0)))
			want, wantClean := mergeWithGit(t, dir, texts)
			got, clean := Text(texts[0], texts[1], texts[2])
			verdicts[wantClean]++
			total[wantClean]++
			if clean == wantClean && (!clean || bytes.Equal(got, want)) {
				continue
			}
			if differing++; differing == 1 {
				t.Errorf("%s, seed %d: %.300q gives %.300q, %t; git gives %.300q, %t", k.name, seed, texts, got, clean, want, wantClean)
			}
		}
		t.Logf("%s: git merges %d and refuses %d; %d differ", k.name, verdicts[true], verdicts[false], differing)
	}
	if len(total) < 2 {
		t.Errorf("the cases all have one verdict: %v", total)
	}
}

func TestBinaryIsNeverMerged(t *testing.T) {
	if merged, clean := Text([]byte("a\n"), []byte("a\n"), []byte("\x00\n")); clean {
		t.Errorf("got %q", merged)
	}
}

func TestLargeEditsMerge(t *testing.T) {
	var base, ours, theirs, want []byte
	for line := range 2000 {
		base = fmt.Appendln(base, line, false, false)
		ours = fmt.Appendln(ours, line, line%4 == 0, false)
		theirs = fmt.Appendln(theirs, line, false, line%4 == 2)
		want = fmt.Appendln(want, line, line%4 == 0, line%4 == 2)
	}
	if got, clean := Text(base, ours, theirs); !clean || !bytes.Equal(got, want) {
		t.Errorf("got %q, %t", got, clean)
	}
}
