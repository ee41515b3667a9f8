package gitconfig

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("\ufeff[core]\r\n\tbare\n\tpager = \"a;b\" \\\n c # d\n[remote \"o\\\"x\"] url = u\n[a.B]\nk=\\n\\t")
	f.Add("[include]\npath")
	f.Fuzz(func(t *testing.T, text string) {
		settings, err := Parse([]byte(text))
		if err != nil {
			return
		}
		// Whatever came before, a section of its own must still be seen.
		longer, err := Parse([]byte(text + "\n\n[core]\nhooksPath = x\n"))
		if err != nil || len(longer) != len(settings)+1 || !strings.EqualFold(longer[len(settings)].Key(), "core.hookspath") {
			t.Fatalf("%v, and with one more setting %v (%v)", settings, longer, err)
		}
	})
}
