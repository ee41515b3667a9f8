package placeholder

import (
	"regexp"
	"strings"
	"testing"
)

func TestAPlaceholderKeepsOnlyThePrefix(t *testing.T) {
	unquoted := regexp.MustCompile(`^[\w.-]+$`)
	for _, prefix := range append([]string{""}, prefixes...) {
		got := For("KEY", prefix+"one secret")
		if got != For("KEY", prefix+"another") || got != For("KEY", got) || got == For("OTHER", prefix) {
			t.Errorf("%s does not depend on the name and the prefix alone", got)
		}
		if !strings.HasPrefix(got, prefix) || !unquoted.MatchString(got) {
			t.Errorf("%s has the wrong shape for %q", got, prefix)
		}
		if !Is(got) || !In("A="+got+"\n") || Is(got+"0") || Is("x"+got) || In(got[:len(got)-1]) {
			t.Errorf("%s is not told from the texts near it", got)
		}
	}
}
