package profiles

import (
	"path/filepath"
	"testing"
)

func TestJoinIsFilepathJoin(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 4; i++ {
		texts = append(texts, texts[i]+"/", texts[i]+".", texts[i]+"a")
	}
	for _, base := range texts {
		for _, rest := range texts {
			if got, want := join("/"+base, rest), filepath.Join("/"+base, rest); got != want {
				t.Fatalf("/%s and %s gave %q, want %q", base, rest, got, want)
			}
		}
	}
}
