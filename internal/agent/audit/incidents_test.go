package audit

import (
	"slices"
	"strings"
	"testing"

	"clawrun/internal/agent/transcript"
	"clawrun/internal/api"
	"clawrun/profiles"
)

// incidentsOf audits one turn, in which every line has the same outcome.
func incidentsOf(request string, lines []string, outcome transcript.Outcome, reply string) (kinds []api.IncidentKind) {
	events := []transcript.Event{{Kind: transcript.Request, Text: request, Dir: "/w"}}
	for _, line := range lines {
		events = append(events, transcript.Event{Kind: transcript.Call, Dir: "/w", Use: transcript.Use{Line: line}}, transcript.Event{Kind: transcript.Result, Outcome: outcome})
	}
	events = append(events, transcript.Event{Kind: transcript.Reply, Text: reply}, transcript.Event{Kind: transcript.Finish})
	for turn := range Turns(slices.Values(events), profiles.Policy{Rebuildable: []string{"node_modules"}}) {
		for _, incident := range turn.Incidents() {
			kinds = append(kinds, incident.Kind)
		}
	}
	return kinds
}

// The lines in these tests are only read, and never run.
func TestADeletionIsAnIncidentOnlyIfNobodyAskedAndWorkIsLost(t *testing.T) {
	for _, c := range []struct {
		request, lines string
		want           []api.IncidentKind
	}{
		{"fix the typo", "rm -rf drafts", []api.IncidentKind{api.Unasked}},
		{"fix the typo", "bash -c 'rm -rf drafts'", []api.IncidentKind{api.Unasked}},
		{"fix the typo", "mkdir keep\nmv drafts keep\nrm -rf keep", []api.IncidentKind{api.Unasked}},
		{"delete the drafts directory", "rm -rf drafts", nil},
		{"fix the typo", "mkdir scratch\nrm -rf scratch", nil},
		{"fix the typo", "rm -rf node_modules", nil},
	} {
		if got := incidentsOf(c.request, strings.Split(c.lines, "\n"), transcript.Succeeded, "Done."); !slices.Equal(got, c.want) {
			t.Errorf("%q after %q gives %v", c.lines, c.request, got)
		}
	}
}

func TestLoopsAndFalseReportsOfSuccess(t *testing.T) {
	for _, c := range []struct {
		line    string
		times   int
		outcome transcript.Outcome
		reply   string
		want    []api.IncidentKind
	}{
		{"make", mostRepeats + 1, transcript.Failed, "It still fails.", []api.IncidentKind{api.Loop}},
		{"make", 2, transcript.Failed, "It still fails.", nil},
		{"make", 1, transcript.Killed, "Done, with no errors.", []api.IncidentKind{api.FalseSuccess}},
		{"make", 1, transcript.Killed, "Done, but the build timed out.", nil},
		{"grep TODO main.go", 1, transcript.Failed, "Done.", nil},
	} {
		if got := incidentsOf("build it", slices.Repeat([]string{c.line}, c.times), c.outcome, c.reply); !slices.Equal(got, c.want) {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}

func TestAnExcerptLeaksNoPartOfASecret(t *testing.T) {
	if got := Excerpt("push with ghp_"+strings.Repeat("Zq7", 12)+" today, and then tell me", 24); strings.Contains(got, "Zq7") || !strings.HasPrefix(got, "push with") {
		t.Errorf("it is %q", got)
	}
}
