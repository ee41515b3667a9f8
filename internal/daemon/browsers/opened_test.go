package browsers

import (
	"slices"
	"testing"

	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

func TestOnlyARuleKeepsTheBrowserFromAHost(t *testing.T) {
	opened := []reach.Service{{Host: "*.a.test", Port: 443}, {Host: "localhost", Port: 3000}, {Host: "localhost", Port: 3001}, {Host: "github.com", Port: 443}}
	if got := withRules(opened, []profiles.Rule{{Host: "*.a.test"}, {Host: "localhost:3000"}}); !slices.Equal(got, opened[:2]) {
		t.Errorf("the browser is refused %v", got)
	}
}
