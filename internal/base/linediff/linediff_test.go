package linediff

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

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
