package linediff

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

var rounds = flag.Int("rounds", 1, "compare this many times as many diffs with git")

func TestEditsLeadToTheOtherText(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var texts [2]string
		for side := range texts {
			var text strings.Builder
			for range random.IntN(400) {
				fmt.Fprintln(&text, random.IntN(1+int(seed)*3))
			}
			texts[side] = text.String()[:max(0, text.Len()-random.IntN(2))]
		}
		if got, err := udiff.Apply(texts[0], Edits(texts[0], texts[1])); err != nil || got != texts[1] {
			t.Fatalf("seed %d: got %q, %v; want %q", seed, got, err, texts[1])
		}
	}
}

func TestScatteredEditsStayApart(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var before, after strings.Builder
		want := 0
		for line := range 3000 {
			old := fmt.Sprintf("line %d\n", line)
			now := [10]string{old, old, old, old, old, old, old, "", "new " + old, old + "more " + old}[random.IntN(10)]
			if want += strings.Count(now, "\n") + 1; strings.HasPrefix(now, old) {
				want -= 2
			}
			before.WriteString(old + "}\n")
			after.WriteString(now + "}\n")
		}
		if got := changedLines(before.String(), Edits(before.String(), after.String())); got != want {
			t.Fatalf("seed %d: %d lines changed, want %d", seed, got, want)
		}
	}
}

func changedLines(before string, edits []udiff.Edit) (count int) {
	for _, edit := range edits {
		count += strings.Count(before[edit.Start:edit.End], "\n") + strings.Count(edit.New, "\n")
	}
	return count
}

// heavilyEdited returns two texts. The largest make the search give up on a shortest script, in both of its ways.
func heavilyEdited(seed uint64) (before, after string) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...int) int { return from[random.IntN(len(from))] }
	lines, distinct, span, apart := []int{20, 20, 200, 200, 200, 3000, 3000, 120_000}[seed%8], pick(3, 40, 5000), pick(3, 30, 400), pick(4, 60)
	var old, now strings.Builder
	for written := 0; written < lines; {
		for _, to := range [][]*strings.Builder{{&old, &now}, {&old}, {&now}} {
			count, fresh := random.IntN(span), pick(0, 0, 9)
			if len(to) == 2 {
				count = random.IntN(apart)
			}
			for range count {
				line := random.IntN(1 + random.IntN(distinct))
				if random.IntN(10) < fresh {
					line = random.Int()
				}
				for _, text := range to {
					fmt.Fprintln(text, line)
					written++
				}
			}
		}
	}
	return old.String(), now.String()
}

func TestEditsAreGits(t *testing.T) {
	dir, changed := t.TempDir(), regexp.MustCompile(`(?m)^[-+ ]\d+$`)
	for seed := range uint64(16 * *rounds) {
		before, after := heavilyEdited(seed)
		for name, text := range map[string]string{"before": before, "after": after} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		git := exec.Command("git", "diff", "--no-index", "--no-indent-heuristic", "--unified=1000000", "before", "after")
		git.Dir, git.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		patch, err := git.Output()
		if git.ProcessState.ExitCode() != 1 && before != after {
			t.Fatal(err)
		}
		var got []string
		add := func(sign, text string) {
			for line := range strings.FieldsSeq(text) {
				got = append(got, sign+line)
			}
		}
		done := 0
		for _, edit := range Edits(before, after) {
			add(" ", before[done:edit.Start])
			add("-", before[edit.Start:edit.End])
			add("+", edit.New)
			done = edit.End
		}
		if add(" ", before[done:]); before != after && !slices.Equal(got, changed.FindAllString(string(patch), -1)) {
			t.Errorf("seed %d: the diff is not git's", seed)
		}
	}
}
