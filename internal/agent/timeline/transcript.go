package timeline

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/agent/audit"
	"clawrun/internal/agent/transcript"
	"clawrun/internal/api"
	"clawrun/profiles"
)

var agentNames = map[transcript.Agent]string{transcript.OpenClaw: "OpenClaw", transcript.Claude: "Claude Code", transcript.Codex: "Codex"}

// OfTranscript returns the page of a file's sessions whose IDs begin with the prefix.
func OfTranscript(path, prefix string, policy profiles.Policy) (page Page, err error) {
	reader, steps, dropped := &transcript.Reader{Path: path}, 0, false
	var sessions []string
	for read := range audit.Turns(reader.Events, policy) {
		if !strings.HasPrefix(read.Session, prefix) {
			continue
		}
		shown := turnOf(read)
		if page.Place = read.Dir; !slices.Contains(sessions, read.Session) {
			if sessions = append(sessions, read.Session); len(sessions) > 1 {
				shown.Speaker += " · session " + read.Session
			}
		}
		if extra := len(shown.Steps) - mostSteps; extra > 0 {
			shown.Steps, dropped = shown.Steps[extra:], true
		}
		for page.Turns, steps = append(page.Turns, shown), steps+len(shown.Steps); steps > mostSteps || len(page.Turns) > mostSteps; page.Turns = page.Turns[1:] {
			steps, dropped = steps-len(page.Turns[0].Steps), true
		}
	}
	if reader.Err != nil {
		return page, audit.Unread(path, reader.Err)
	} else if len(sessions) == 0 && prefix != "" {
		return page, api.Fail(api.UnknownID, "%s has no session %q; leave --session out to see them all", path, prefix)
	}
	var diffs patches
	for _, t := range page.Turns {
		for i := range t.Steps {
			patch := t.Steps[i].Diff
			t.Steps[i].Diff = ""
			diffs.attach(&t.Steps[i], patch)
		}
	}
	page.Title = agentNames[reader.Agent] + " · " + filepath.Base(path)
	page.Notes = []string{"From a transcript: verdicts rest on each command's text, and diffs are those that edit tools were given. Only what ran through clawrun can be rolled back."}
	if dropped {
		page.Notes = append(page.Notes, fmt.Sprintf("Only the latest requests are shown, with at most %d steps. --session picks one session.", mostSteps))
	}
	if reader.Damaged > 0 {
		page.Notes = append(page.Notes, fmt.Sprintf("Damaged lines skipped: %d.", reader.Damaged))
	}
	return page, nil
}

func turnOf(read audit.Turn) turn {
	t := turn{Time: read.Time, Speaker: "Request", Request: read.Request, Reply: read.Reply}
	if read.Delegated {
		t.Speaker = "Task from another agent"
	}
	for _, incident := range read.Incidents() {
		if label := map[api.IncidentKind]string{api.Loop: "Loop", api.FalseSuccess: "False success"}[incident.Kind]; label != "" {
			t.Warnings = append(t.Warnings, fmt.Sprintf("%s: %s (%s)", label, incident.Reason, audit.Excerpt(incident.Command, 120)))
		}
	}
	for _, call := range read.Steps {
		s := step{
			Time: call.Time, Command: call.Command(), Output: call.Output, Diff: call.Use.Patch(), Reasons: []string{call.Reason},
			Risk: string(call.Level), Asker: string(call.Asker), Risky: call.Level != "", Flagged: call.Unasked(), Failed: call.Outcome != transcript.Succeeded,
		}
		if s.Changed = s.Diff != "" && !s.Failed; s.Failed {
			s.Status = string(call.Outcome)
		}
		if s.Flagged {
			s.Verdict = "unasked"
		} else if s.Risky {
			s.Verdict = string(api.DecidedPass)
		}
		t.Steps = append(t.Steps, s)
	}
	return t
}
