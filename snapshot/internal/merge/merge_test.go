package merge

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

// texts draws a base and two edits of it. No line comes twice in a text, or moves, so each has only one diff.
func texts(t *rapid.T) (sides [3][]byte) {
	const ours, theirs = 1, 2
	for line := range rapid.IntRange(0, 16).Draw(t, "lines") {
		var versions [3]string
		for side := range versions {
			versions[side] = fmt.Sprintln("line", line)
		}
		for _, editors := range rapid.SampledFrom([][][]int{nil, nil, nil, nil, nil, nil, nil, nil, {{ours}}, {{theirs}}, {{ours, theirs}}, {{ours}, {theirs}}}).Draw(t, "editors") {
			old, added := versions[0], fmt.Sprintln("new", line, editors)
			edit := rapid.SampledFrom([]string{"", added, added + old, old + added}).Draw(t, "edit")
			for _, side := range editors {
				versions[side] = edit
			}
		}
		for side, version := range versions {
			sides[side] = append(sides[side], version...)
		}
	}
	for _, side := range rapid.SampledFrom([][]int{nil, nil, nil, {0}, {ours}, {0, theirs}, {0, ours, theirs}}).Draw(t, "without a last newline") {
		sides[side] = bytes.TrimSuffix(sides[side], []byte("\n"))
	}
	return sides
}

func TestTextMergesAsGitDoes(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
	}
	dir, verdicts := t.TempDir(), map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		sides := texts(t)
		for i, name := range []string{"base", "ours", "theirs"} {
			if err := os.WriteFile(filepath.Join(dir, name), sides[i], 0o600); err != nil {
				t.Fatal(err)
			}
		}
		git := exec.Command("git", "merge-file", "-p", "ours", "base", "theirs")
		git.Dir, git.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		want, err := git.Output()
		// Up to 127, its status counts the conflicts.
		if exit, is := errors.AsType[*exec.ExitError](err); err != nil && (!is || exit.ExitCode() > 127) {
			t.Fatal(err)
		}
		got, clean := Text(sides[0], sides[1], sides[2])
		if verdicts[clean]++; clean != (err == nil) || clean && !bytes.Equal(got, want) {
			t.Fatalf("%q gives %q, %t; git gives %q", sides, got, clean, want)
		}
	})
	if len(verdicts) < 2 {
		t.Errorf("the cases all have one verdict: %v", verdicts)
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
