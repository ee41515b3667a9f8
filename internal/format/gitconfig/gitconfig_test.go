package gitconfig

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Whatever git reads in a file, Parse reads too, or else it reports a fault.
func TestAgreesWithGit(t *testing.T) {
	pieces := []string{
		"[core]", "[CoRe.Sub]", `[a "B.c"]`, `[a "\"\x"]`, "[", "]", "pager", "Key-1", "x = y\n", "\nk=", "\n", "\n", "\r\n", "\r",
		" ", "\t", "=", " = ", `"`, `"v # w"`, `\`, "\\\n", `\n`, `\\`, "#", ";", "\uFEFF", "\f",
	}
	random := rand.New(rand.NewPCG(1, 1))
	valid := 0
	for range 1500 {
		text := "[top]"
		for range random.IntN(9) {
			text += pieces[random.IntN(len(pieces))]
		}
		git := exec.Command("git", "config", "--file", "-", "--list", "--null")
		git.Stdin = strings.NewReader(text)
		listed, err := git.Output()
		if err != nil {
			continue
		}
		valid++
		// Versions of git differ in which blanks they keep within a value.
		plain := strings.NewReplacer("\t", " ", "\r", " ")
		var want, got []string
		for entry := range strings.SplitSeq(string(listed), "\x00") {
			if key, value, hasValue := strings.Cut(entry, "\n"); hasValue {
				want = append(want, key+"="+plain.Replace(value))
			} else if key != "" {
				want = append(want, key+"=true")
			}
		}
		settings, err := Parse([]byte(text))
		for _, setting := range settings {
			got = append(got, setting.Key()+"="+plain.Replace(setting.Value))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("in %q git reads %q, and Parse %q (%v)", text, want, got, err)
		}
	}
	if valid < 300 {
		t.Fatalf("git accepted only %d files", valid)
	}
}
