package chain

import (
	"strings"
	"testing"
	"time"
)

func TestSignersHonourTheirOptions(t *testing.T) {
	key, at := keyText(testKey(t, "ann").PublicKey()), time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	for line, want := range map[string]bool{
		"KEY":                                    true,
		"KEY a comment":                          true,
		"ann,bob\tKEY":                           true,
		`"ann lee" KEY`:                          true,
		"# ann KEY":                              false,
		"ann cert-authority KEY":                 false,
		`ann namespaces="git,clawrun-*" KEY`:     true,
		`ann namespaces="*,!clawrun-record" KEY`: false,
		"ann namespaces=\"git\" KEY\nann KEY":    true,
		`ann valid-after="20260601",valid-before="202606011201Z" KEY`: true,
		`ann valid-before="20260601" KEY`:                             false,
		`ann valid-after="20260601120001" KEY`:                        false,
		`ann valid-before="soon" KEY`:                                 false,
	} {
		if got := parseSigners([]byte(strings.ReplaceAll(line, "KEY", key))).admit(key, at); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
