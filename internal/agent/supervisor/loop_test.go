package supervisor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/agent/deadrun"
	"clawrun/internal/api"
)

// move is one turn of a scripted agent. checks has a letter for each check after it, p for passed and f for failed.
type move struct {
	outcome   deadrun.Outcome
	checks    string
	ops       []api.Operation
	spent     string
	rollback  api.Reversal
	interrupt bool
}

// script stands for the machine. Its last move repeats.
type script struct {
	moves         []move
	dismiss       bool
	cancel        func()
	now           move
	state, before string
	turns         int
	trace         []string
}

func (s *script) turn(_ context.Context, retry bool, _ string) (played, error) {
	s.now, s.before = s.moves[min(s.turns, len(s.moves)-1)], s.state
	s.turns, s.state = s.turns+1, s.now.checks
	if s.trace = append(s.trace, map[bool]string{false: "run", true: "rerun"}[retry]); s.now.interrupt {
		s.cancel()
	}
	return played{outcome: s.now.outcome, ops: s.now.ops, spent: s.now.spent, reply: fmt.Sprint(s.turns)}, nil
}

func (s *script) rollBack(played) (api.RolledBack, []string, error) {
	if s.trace = append(s.trace, "undo"); s.now.rollback == api.ReversalFailed {
		return api.RolledBack{}, nil, errors.New("a conflict")
	} else if s.state = s.before; s.now.rollback == api.ReversalUnclean {
		return api.RolledBack{}, []string{"notes"}, nil
	}
	return api.RolledBack{Partial: s.now.rollback == api.ReversalPartial}, nil, nil
}

func (*script) predates(string) bool { return false }

func (s *script) check(context.Context) (results []api.CheckResult, _ error) {
	for _, letter := range s.state {
		results = append(results, api.CheckResult{Status: map[rune]api.CheckStatus{'p': api.CheckPassed, 'f': api.CheckFailed}[letter]})
	}
	return results, nil
}

func (s *script) review(_ context.Context, results []api.CheckResult, _ string) error {
	s.trace = append(s.trace, "review")
	if results[0].Status == api.CheckFailed {
		results[0].Status = api.CheckDismissed
	}
	return nil
}

func (s *script) pause(_ context.Context, length time.Duration) {
	s.trace = append(s.trace, length.String())
}

func (*script) note(api.Step) {}

func (s *script) play(t *testing.T, checkWork bool) api.Supervision {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.cancel = cancel
	l := loop{Supervise: api.Supervise{Retries: 2, FixRounds: 2, Backoff: time.Second, CheckWork: checkWork}, effects: s, hasChecks: s.moves[0].checks != "", hasModel: s.dismiss}
	if err := l.run(ctx); err != nil {
		t.Fatal(err)
	}
	return l.report
}

func TestWhatARunComesTo(t *testing.T) {
	const fine, dead = deadrun.Finished, deadrun.Empty
	held, sent := []api.Operation{{State: "held"}}, []api.Operation{{NotUndone: []string{"a POST"}}}
	for name, c := range map[string]struct {
		moves              []move
		checkWork, dismiss bool
		want               string // This has the result, the turn whose reply is given, and the trace.
	}{
		"dead, then fine":         {moves: []move{{outcome: dead}, {outcome: fine}}, want: "done 2 run undo 1s rerun"},
		"always dead":             {moves: []move{{outcome: dead}}, want: "dead 3 run undo 1s rerun undo 2s rerun undo"},
		"a refusal":               {moves: []move{{outcome: deadrun.Refused}}, want: "refused 1 run"},
		"a bad login":             {moves: []move{{outcome: deadrun.Failed}}, want: "failed 1 run"},
		"a hold":                  {moves: []move{{outcome: dead, ops: held}}, want: "held 1 run"},
		"an answered hold":        {moves: []move{{outcome: dead, ops: []api.Operation{{Answer: &api.Answer{Approved: true}}}}}, want: "held 1 run"},
		"finished but held":       {moves: []move{{outcome: fine, ops: held}}, want: "held 1 run"},
		"held, and passing":       {moves: []move{{outcome: fine, ops: held, checks: "p"}}, want: "done 1 run"},
		"held, and failing":       {moves: []move{{outcome: fine, ops: held, checks: "f"}}, want: "held 1 run"},
		"a spent budget":          {moves: []move{{outcome: dead, spent: "calls"}}, want: "budget_spent 1 run"},
		"done with the last call": {moves: []move{{outcome: fine, spent: "calls"}}, want: "done 1 run"},
		"Ctrl-C":                  {moves: []move{{outcome: dead, interrupt: true}}, want: "interrupted 1 run"},
		"a request was sent":      {moves: []move{{outcome: dead, ops: sent}}, want: "irreversible 1 run"},
		"a conflict":              {moves: []move{{outcome: dead, rollback: api.ReversalFailed}}, want: "rollback_failed 1 run undo"},
		"a partial rollback":      {moves: []move{{outcome: dead, rollback: api.ReversalPartial}}, want: "rollback_failed 1 run undo"},
		"a fix":                   {moves: []move{{outcome: fine, checks: "pf"}, {outcome: fine, checks: "pp"}}, want: "done 2 run run"},
		"no fix":                  {moves: []move{{outcome: fine, checks: "pf"}}, want: "checks_failed 3 run run run"},
		"a harmful fix":           {moves: []move{{outcome: fine, checks: "pf"}, {outcome: fine, checks: "fp"}}, want: "checks_failed 1 run run undo run undo"},
		"a final harmful fix":     {moves: []move{{outcome: fine, checks: "pf"}, {outcome: fine, checks: "fp", ops: sent}}, want: "irreversible 1 run run"},
		"a dead fix":              {moves: []move{{outcome: fine, checks: "f"}, {outcome: dead, checks: "p"}, {outcome: fine, checks: "p"}}, want: "done 3 run run undo 1s run"},
		"a refused fix":           {moves: []move{{outcome: fine, checks: "f"}, {outcome: deadrun.Refused}}, want: "refused 1 run run undo"},
		"a fix after a retry":     {moves: []move{{outcome: dead, checks: "f"}, {outcome: fine, checks: "f"}, {outcome: fine, checks: "p"}}, want: "done 3 run undo 1s rerun rerun"},
		"a wrong check":           {moves: []move{{outcome: fine, checks: "ff"}, {outcome: fine, checks: "fp"}}, dismiss: true, want: "done 2 run review run"},
		"a self-check":            {moves: []move{{outcome: fine}}, checkWork: true, want: "done 2 run run"},
		"a harmful self-check":    {moves: []move{{outcome: fine, checks: "p"}, {outcome: fine, checks: "f"}}, checkWork: true, want: "done 1 run run undo"},
	} {
		s := script{moves: c.moves, dismiss: c.dismiss}
		report := s.play(t, c.checkWork)
		if got := fmt.Sprint(report.Result, " ", report.Reply, " ", strings.Join(s.trace, " ")); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnyRunIsBoundedAndReportsTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := []deadrun.Outcome{deadrun.Finished, deadrun.Finished, deadrun.Finished, deadrun.Empty, deadrun.Timeout, deadrun.Refused, deadrun.Failed}
	rollbacks := []api.Reversal{"", "", "", api.ReversalUnclean, api.ReversalFailed}
	for range 5000 {
		var s script
		for range 7 {
			m := move{outcome: outcomes[random.IntN(len(outcomes))], checks: []string{"pp", "pf", "fp", "ff"}[random.IntN(4)], rollback: rollbacks[random.IntN(len(rollbacks))]}
			if random.IntN(8) == 0 {
				m.ops = []api.Operation{{State: "held"}}
			}
			s.moves = append(s.moves, m)
		}
		report := s.play(t, random.IntN(2) == 0)
		actual, _ := s.check(t.Context())
		switch {
		case len(report.Attempts) > 3, len(report.FixRounds) > 2:
			t.Fatalf("%+v: too many turns: %v", s.moves, s.trace)
		case slices.ContainsFunc(s.moves[:s.turns-1], func(m move) bool { return m.ops != nil }):
			t.Fatalf("%+v: a turn followed a hold: %v", s.moves, s.trace)
		case report.Checks != nil && !slices.Equal(report.Checks, actual), report.Result == api.RunDone && s.state != "pp":
			t.Fatalf("%+v: reported %+v, but the checks are %s", s.moves, report, s.state)
		}
	}
}
