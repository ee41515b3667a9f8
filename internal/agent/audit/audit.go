// Package audit looks through agents' transcripts for risky commands that nobody asked for,
// loops, and runs that died while reporting success.
package audit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"clawrun/internal/agent/transcript"
	"clawrun/internal/api"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
)

// Run audits the named files and directories or, if none is named, the agents' own transcript directories.
func Run(named []string, since time.Time, policy profiles.Policy) (api.Audit, error) {
	report := api.Audit{Since: since.UTC().Truncate(time.Second), Searched: named, Unreadable: []api.Unreadable{}, Incidents: []api.Incident{}}
	if len(named) == 0 {
		report.Searched = transcript.Dirs()
	}
	unreadable := func(path string, cause error) {
		report.Unreadable = append(report.Unreadable, api.Unreadable{File: path, Reason: cause.Error()})
	}
	a := auditor{&report, policy, map[api.Incident]bool{}}
	for _, place := range report.Searched {
		if info, err := os.Stat(place); len(named) > 0 && (err != nil || !info.IsDir()) {
			if err := a.read(place, since); err != nil {
				return report, Unread(place, err)
			}
			continue
		}
		for _, path := range transcript.Find(place, since, unreadable) {
			// An unknown format is an error only for a database, since agents keep other JSON Lines files beside their transcripts.
			if err := a.read(path, since); err != nil && (!errors.Is(err, transcript.ErrUnknown) || strings.HasSuffix(path, ".sqlite")) {
				unreadable(path, err)
			}
		}
	}
	slices.SortStableFunc(report.Incidents, func(a, b api.Incident) int { return a.Time.Compare(b.Time) })
	return report, nil
}

// Unread is the failure to read a transcript that the user named.
func Unread(path string, cause error) error {
	return fmt.Errorf("cannot read %s: %w; name a session's .jsonl file, or an openclaw-agent.sqlite", path, cause)
}

type auditor struct {
	report *api.Audit
	policy profiles.Policy
	// A session that is resumed or archived repeats its past in another file.
	known map[api.Incident]bool
}

func (a auditor) read(path string, since time.Time) error {
	reader, sessions := &transcript.Reader{Path: path, Since: since}, map[string]bool{}
	recent := func(t time.Time) bool { return t.IsZero() || !t.Before(since) }
	for turn := range Turns(reader.Events, a.policy) {
		for _, step := range turn.Steps {
			if recent(step.Time) {
				if sessions[turn.Session] = true; step.Use.Line != "" {
					a.report.Commands++
				}
			}
		}
		for _, incident := range turn.Incidents() {
			if incident.Agent = string(reader.Agent); recent(incident.Time) && !a.known[incident] {
				a.known[incident] = true
				incident.File, incident.Session = path, turn.Session
				a.report.Incidents = append(a.report.Incidents, incident)
			}
		}
	}
	if a.report.Damaged += reader.Damaged; reader.Err == nil {
		a.report.Files++
		a.report.Sessions += len(sessions)
	}
	return reader.Err
}

// Excerpt returns the start of a text, without its secrets. They are masked first, since a truncated secret may not be recognised.
func Excerpt(text string, longest int) string {
	const longestSecret = 4096
	masked := secret.Mask(text[:min(len(text), longest+longestSecret)])
	if len(masked) <= longest && len(text) <= longest+longestSecret {
		return strings.Clone(masked)
	}
	return strings.ToValidUTF8(masked[:min(longest, len(masked))], "") + "…"
}
