package operation

import (
	"testing"
	"time"

	"clawrun/internal/api"
)

func TestAnEventIsARepeatOnlyIfNothingCameBetween(t *testing.T) {
	event := func(moment api.HookMoment, call, text string) heardHook {
		return heardHook{moment: moment, call: call, text: text, at: time.Now()}
	}
	yes, over := event(api.HookPrompt, "", "yes"), event(api.HookTurnOver, "", "")
	before, after, other := event(api.HookBeforeTool, "a", ""), event(api.HookAfterTool, "a", ""), event(api.HookBeforeTool, "b", "")
	old, elsewhere := yes, yes
	old.at, elsewhere.session = time.Now().Add(-time.Minute), "another"
	for name, c := range map[string]struct {
		heard  []heardHook
		next   heardHook
		repeat bool
	}{
		"a prompt twice":                     {[]heardHook{yes}, yes, true},
		"the same prompt after a turn":       {[]heardHook{yes, over}, yes, false},
		"the same prompt much later":         {[]heardHook{old}, yes, false},
		"the same prompt in another session": {[]heardHook{elsewhere}, yes, false},
		"another prompt":                     {[]heardHook{yes}, event(api.HookPrompt, "", "no"), false},
		"a call twice, beside another":       {[]heardHook{before, other}, before, true},
		"the same call after it has ended":   {[]heardHook{before, after}, before, false},
	} {
		if got := (&conversation{heard: c.heard}).repeated(c.next) != nil; got != c.repeat {
			t.Errorf("%s: a repeat is %t", name, got)
		}
	}
}
