package operation

import (
	"testing"

	"clawrun/internal/api"
)

func TestWordsCountWholeAndOnce(t *testing.T) {
	said := typing{messages: []typedMessage{{digest: api.DigestOf("yes")}, {digest: api.DigestOf("do not\npush")}}}
	for _, claim := range []struct {
		prompt string
		counts bool
	}{{"push", false}, {"do not push\n", true}, {"do not push", false}, {"yes", false}, {"tidy", false}, {"tidy up", true}, {"tidy up", false}} {
		if _, counts := said.claim(api.DigestOf(claim.prompt), []string{"tidy up"}); counts != claim.counts {
			t.Errorf("%q: want %v", claim.prompt, claim.counts)
		}
	}
}
