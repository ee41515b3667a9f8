package merge

import (
	"bytes"
	"testing"
)

func FuzzText(f *testing.F) {
	f.Add([]byte("a\nb\nc\nd\n"), []byte("A\nb\nc\nd\n"), []byte("a\nb\nc\nD"))
	f.Fuzz(func(t *testing.T, base, ours, theirs []byte) {
		Text(base, ours, theirs)
		if merged, clean := Text(base, ours, base); clean && !bytes.Equal(merged, ours) {
			t.Fatalf("with one side unchanged, it gives %q", merged)
		}
	})
}
