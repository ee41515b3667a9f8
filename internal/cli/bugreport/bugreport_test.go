package bugreport

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
)

func TestRedaction(t *testing.T) {
	redact := newRedactor([]string{"A_TOKEN=decoy-one", "B_TOKEN=decoy-one-longer", "USE_AUTH=true", "EDITOR=editor"}, "/home/me/")
	for text, want := range map[string]string{
		"said decoy-one-longer, then decoy-one":        "said [redacted], then [redacted]",
		"https://me:pw@example.com/ true editor":       "https://[redacted]@example.com/ true editor",
		"/home/me/app, /home/meg, /x/home/me /home/me": "~/app, /home/meg, /x/home/me ~",
	} {
		if got := redact(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestTheLogIsCutAtALine(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"older": "password=" + strings.Repeat("x", 300<<10) + "\nfirst\n", "newer": "second\n"} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if lines, err := latestLines(dir+"/missing", dir+"/older", dir+"/newer"); err != nil || !slices.Equal(lines, []string{"first", "second"}) {
		t.Errorf("got %.20q, %v", lines, err)
	}
}

func TestChecksThatHangAreAFinding(t *testing.T) {
	findings := checkWithin(time.Millisecond, func() []api.Finding {
		<-t.Context().Done()
		return nil
	})
	if len(findings) != 1 || findings[0].Verdict != api.Faulty {
		t.Errorf("got %v", findings)
	}
}
