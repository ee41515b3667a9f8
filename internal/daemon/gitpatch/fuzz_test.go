package gitpatch

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzQuote(f *testing.F) {
	f.Add("a \"b\"\\\n+++ c\xff")
	f.Fuzz(func(t *testing.T, name string) {
		quoted := quote(name)
		if read, err := strconv.Unquote(quoted); strings.ContainsAny(quoted, "\n\r") || quoted != name && (err != nil || read != name) {
			t.Fatalf("it is written as %s", quoted)
		}
	})
}
