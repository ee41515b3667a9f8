package linediff

import (
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

func FuzzEdits(f *testing.F) {
	f.Add("a\nb\nc\nb\n", "b\r\nc\na\n\xff")
	f.Fuzz(func(t *testing.T, before, after string) {
		edits := Edits(before, after)
		if got, err := udiff.Apply(before, edits); err != nil || got != after {
			t.Fatalf("the edits give %q (%v)", got, err)
		}
		if _, err := udiff.ToUnifiedDiff("a", "b", before, edits, 3); err != nil {
			t.Fatal(err)
		}
	})
}
