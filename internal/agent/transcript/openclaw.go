package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"clawrun/internal/format/sqlite"
)

func (r *Reader) openClaw(line []byte) ([]Event, error) {
	var entry struct {
		Type, ID, Cwd string
		Timestamp     time.Time
		Message       struct {
			Role, StopReason, ToolCallID string
			Content                      content
			IsError                      bool
			Provenance                   struct{ Kind string }
			Details                      json.RawMessage
		}
		// An archive in cold storage holds the database's rows.
		Kind string
		Row  struct {
			Event string `json:"event_json"`
		}
	}
	err := json.Unmarshal(line, &entry)
	m := entry.Message
	switch r.time = entry.Timestamp; {
	case entry.Kind == "event" && err == nil:
		return r.openClaw([]byte(entry.Row.Event))
	case entry.Type == "session":
		r.session, r.dir = cmp.Or(entry.ID, r.session), entry.Cwd
	case entry.Type != "message":
	case m.Role == "user" && (m.Provenance.Kind == "" || m.Provenance.Kind == "external_user"):
		return m.Content.prompts(Request), err
	case m.Role == "user":
		return m.Content.prompts(Delegation), err
	case m.Role == "assistant":
		return m.Content.replies(m.StopReason == "stop"), err
	case m.Role == "toolResult":
		var details struct {
			ExitCode   int
			ExitSignal json.RawMessage
			TimedOut   bool
		}
		_ = json.Unmarshal(m.Details, &details) // Other tools have details of other shapes.
		outcome := outcomeOf(details.ExitCode, m.IsError)
		if details.TimedOut || !slices.Contains([]string{"", "null", "0"}, string(details.ExitSignal)) {
			outcome = Killed
		}
		return []Event{{Kind: Result, CallID: m.ToolCallID, Text: m.Content.text(), Outcome: outcome}}, err
	}
	return nil, unlessMistyped(err)
}

// storedSession locates one session's events, since the table interleaves those of several sessions.
type storedSession struct {
	name   string
	last   time.Time
	events []storedEvent
}

type storedEvent struct {
	seq   int64
	place sqlite.Place
}

func (r *Reader) readDatabase(yield func(Event) bool) error {
	db, err := sqlite.Open(r.Path)
	if err != nil {
		return err
	}
	defer db.Close()
	table, err := db.Table("transcript_events")
	if errors.Is(err, sqlite.ErrNoTable) {
		return ErrUnknown
	} else if err != nil {
		return err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(longestLine))
	if err != nil {
		return err
	}
	defer decoder.Close()
	r.Agent = OpenClaw
	for _, session := range r.sessionsIn(table) {
		r.session, r.dir = session.name, ""
		slices.SortFunc(session.events, func(a, b storedEvent) int { return cmp.Compare(a.seq, b.seq) })
		for _, event := range session.events {
			row, err := table.Row(event.place, longestLine)
			line := row["event_json"].Bytes
			if err == nil && line == nil {
				line, err = decoder.DecodeAll(row["event_zstd"].Bytes, nil)
			}
			if err != nil {
				r.Damaged++
			} else if !r.readLine(line, yield) {
				return nil
			}
		}
	}
	return nil
}

// sessionsIn returns the sessions that went on past Since, the latest last.
func (r *Reader) sessionsIn(table sqlite.Table) (sessions []*storedSession) {
	named := map[string]*storedSession{}
	for place, err := range table.Places() {
		var row sqlite.Row
		if err == nil {
			row, err = table.Row(place, longestLine)
		}
		if err != nil {
			r.Damaged++
			continue
		}
		name := string(row["session_id"].Bytes)
		if named[name] == nil {
			named[name] = &storedSession{name: name}
			sessions = append(sessions, named[name])
		}
		session := named[name]
		session.events = append(session.events, storedEvent{row["seq"].Int, place})
		if created := time.UnixMilli(row["created_at"].Int); created.After(session.last) {
			session.last = created
		}
	}
	slices.SortStableFunc(sessions, func(a, b *storedSession) int { return a.last.Compare(b.last) })
	return slices.DeleteFunc(sessions, func(s *storedSession) bool { return s.last.Before(r.Since) })
}
