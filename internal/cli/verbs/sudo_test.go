package verbs

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestBashReadsAnEscapedLineBackAsItWas(t *testing.T) {
	pieces := []string{"a", "0", "n", `\`, "'", "$'", "\n", "\r", "\x1b[2J", "\u202e", "\u0430", "\u00a0", "密", "\xff", "         "}
	random := rand.New(rand.NewPCG(1, 2))
	var script, want strings.Builder
	for range 300 {
		line := "\n"
		for range random.IntN(8) {
			line += pieces[random.IntN(len(pieces))]
		}
		shown := exactly(line)
		if strings.ContainsAny(shown, "\n\r\x1b\u202e\u0430\u00a0") {
			t.Errorf("%q is shown as %q", line, shown)
		}
		script.WriteString("printf %s " + shown + "\n")
		want.WriteString(line)
	}
	bash := exec.Command("bash", "-c", script.String())
	bash.Env = []string{"LC_ALL=C.UTF-8"}
	if got, err := bash.Output(); err != nil || string(got) != want.String() {
		t.Errorf("bash read %q, want %q (%v)", got, want.String(), err)
	}
}
