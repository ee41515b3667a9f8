package screen

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestReset(t *testing.T) {
	escaped := strings.NewReplacer("^", "\x1b").Replace
	for output, want := range map[string]string{
		"plain ^[1;31mtext^[m^[2J^[?6n^[?u^[>c^]0;title\a": "",
		"^[?1049h^[?25l^[?1h^=":                            "^>^[?1l^[?25h^[?1049l",
		"^[?1049h^[?25l^[?1h^=^>^[?1l^[?12;25h^[?1049l":    "",
		"^[?1006;1000h^[?2004h^[?1000l":                    "^[?1006l^[?2004l",
		"^[>1u^[?1049h^[>5u^[>1u":                          "^[<2u^[?1049l^[<1u",
		"^[>1u^[>1u^[<2u^[<u":                              "",
		"^[>4;2m":                                          "^[>4m",
		"^[>4;2m^[>4;0m":                                   "",
		"^[?25l^[?47h^c":                                   "",
		"^[?10^[?7l":                                       "^[?7h",
		"^[?" + strings.Repeat("1", 200) + "h^[?1004h":     "^[?1004l",
	} {
		for size := 1; size <= len(output); size++ {
			var modes Modes
			for rest := escaped(output); rest != ""; rest = rest[min(size, len(rest)):] {
				modes.See([]byte(rest[:min(size, len(rest))]))
			}
			if got := modes.Reset(); got != escaped(want) {
				t.Fatalf("%q in writes of %d bytes needs %q, want %q", output, size, got, escaped(want))
			}
		}
	}
}

func TestNothingIsLeftAfterReset(t *testing.T) {
	parts := []string{"\x1b", "\x1b[", "\x1b[?", "\x1b[>", "\x1b[<", "1049", "1000", "25", "4", "2", ";", "h", "l", "u", "m", "=", ">", "\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var output string
		for range 60 {
			output += parts[random.IntN(len(parts))]
		}
		var modes Modes
		modes.See([]byte(output))
		modes.See([]byte(modes.Reset()))
		if left := modes.Reset(); left != "" {
			t.Fatalf("%q still needs %q after its reset", output, left)
		}
	}
}
