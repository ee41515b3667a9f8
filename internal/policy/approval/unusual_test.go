package approval

import (
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

func removals(counts ...int) (summaries []snapshot.Summary) {
	for _, count := range counts {
		summaries = append(summaries, snapshot.Summary{Deleted: count})
	}
	return summaries
}

func TestAnEffectFarOutsideHistoryIsHeld(t *testing.T) {
	template := granted(api.Grant{Workspace: workspace, Kind: api.GrantCommand, Value: "make clean"})
	habit, nothing := answered(api.DecidedApprove, api.DecidedApprove), func(*Facts) {}
	many, twelve := snapshot.Summary{Deleted: 400}, Precedents{OfCommand: removals(12)}
	for name, c := range map[string]struct {
		allowance func(*Facts)
		level     intent.Level
		asker     intent.Asker
		effect    snapshot.Summary
		before    Precedents
		want      api.Decision
	}{
		"a template":                  {template, intent.High, intent.Nobody, many, twelve, api.DecidedHold},
		"a habit":                     {habit, intent.High, intent.Nobody, many, twelve, api.DecidedHold},
		"a directory, by intent":      {delegated(workspace), intent.High, intent.Nobody, many, Precedents{OfIntent: removals(12)}, api.DecidedHold},
		"overwrites":                  {template, intent.High, intent.Nobody, snapshot.Summary{Modified: 400}, Precedents{OfCommand: []snapshot.Summary{{Modified: 12}}}, api.DecidedHold},
		"an intent widens nothing":    {template, intent.High, intent.Nobody, many, Precedents{OfCommand: removals(12), OfIntent: removals(400)}, api.DecidedHold},
		"no history":                  {template, intent.High, intent.Nobody, many, Precedents{}, api.DecidedAllow},
		"as much once before":         {template, intent.High, intent.Nobody, many, Precedents{OfCommand: removals(12, 390)}, api.DecidedAllow},
		"few in all":                  {template, intent.High, intent.Nobody, snapshot.Summary{Deleted: 19}, Precedents{OfCommand: removals(1)}, api.DecidedAllow},
		"build output":                {nothing, intent.Low, "", many, Precedents{OfCommand: removals(12, 12)}, api.DecidedHold},
		"build output, by a template": {template, intent.Low, "", many, twelve, api.DecidedHold},
		"build output, once before":   {nothing, intent.Low, "", many, twelve, api.DecidedPass},
		"a rebuild":                   {nothing, intent.Low, "", snapshot.Summary{Deleted: 400, Added: 390}, Precedents{OfCommand: removals(12, 12)}, api.DecidedPass},
		"the user named the paths":    {nothing, intent.High, intent.User, many, Precedents{OfCommand: removals(12, 12)}, api.DecidedPass},
	} {
		judged := caseOf("make clean", c.allowance)
		f := Finding{Level: c.level, Asker: c.asker, Paths: slices.Repeat([]string{"a"}, c.effect.Deleted+c.effect.Modified)}
		v := judged.Decide(judged.AgainstHistory(f, func() snapshot.Summary { return c.effect }, func() Precedents { return c.before }))
		if v.Decision != string(c.want) || Holds(v) != (strings.Contains(v.Reason, " 400 ") && strings.Contains(v.Reason, " 12 ")) {
			t.Errorf("%s: %+v, want %s", name, v, c.want)
		}
	}
}

func TestTheScoreGrowsWithTheRisk(t *testing.T) {
	for want, f := range map[int]Finding{
		40:  {Level: intent.Medium, Paths: []string{"a"}},
		66:  {Level: intent.High, Paths: make([]string, 100)},
		70:  {Level: intent.High},
		100: {Level: intent.Critical, Asker: intent.Echo, grave: true, unusual: true},
	} {
		if got := f.score(); got != want {
			t.Errorf("%s scores %d, want %d", f.Level, got, want)
		}
	}
}
