package profiles

import (
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestJoinIsFilepathJoin(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"/", ".", "..", "a", ".b"}), 0, 6), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		base, rest := "/"+text.Draw(t, "base"), text.Draw(t, "rest")
		if got, want := join(base, rest), filepath.Join(base, rest); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
