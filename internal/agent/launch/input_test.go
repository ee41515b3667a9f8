package launch

import (
	"slices"
	"testing"
)

func TestPastedImages(t *testing.T) {
	for pasted, want := range map[string][]string{
		"/tmp/a b.PNG":                 {"/tmp/a b.PNG"},
		`'/tmp/a b.png' /tmp/c\ d.jpg`: {"/tmp/a b.png", "/tmp/c d.jpg"},
		`'/tmp/it'\''s.png' `:          {"/tmp/it's.png"},
		"file:///tmp/a%20b.png\r\n":    {"/tmp/a b.png"},
		"/tmp/key.pem":                 nil,
		"the log names /tmp/a.png":     nil,
		" ":                            nil,
	} {
		if got := imagesIn(pasted); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", pasted, got, want)
		}
	}
}
