// Package session is what an agent's hooks leave for its commands: which run is
// under way in a conversation, and in which workspace.
package session

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawrun/internal/base/safefs"
)

// Variable names the session of a command, for the agents whose hooks can set one.
const Variable = "CLAWRUN_SESSION"

// Session is one conversation with an agent.
type Session struct {
	Run     string `json:"run"`
	Request string `json:"request,omitempty"`
	// Earlier has the runs of the conversation's previous requests, oldest first.
	Earlier []string `json:"earlier,omitempty"`
	// Words has the user's full words, when Request is truncated or only agrees to an earlier request.
	Words     string `json:"words,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// Directories are what the user gave the agent besides the workspace, and Memory has the patterns of its own memory files.
	Directories []string `json:"directories,omitempty"`
	Memory      []string `json:"memory,omitempty"`
	// Start is where an agent's process was started.
	Start string `json:"start,omitempty"`
	// Background has the keys of the latest lines that the agent ran in the background.
	Background []string `json:"background,omitempty"`
	// Turn is the agent's own ID for the request, and Asking says how the user can answer a hold in it.
	Turn   string `json:"turn,omitempty"`
	Asking Asking `json:"asking,omitempty"`
	// Supervised marks the session that `clawrun supervise` leaves for its run.
	Supervised bool `json:"supervised,omitempty"`
	// Questions has the keys of the notes that OfQuestion names.
	Questions []string `json:"questions,omitempty"`
	// Told has the holds that a run's agent has been told of, last at ToldAt, in Unix nanoseconds.
	Told   []string `json:"told,omitempty"`
	ToldAt int64    `json:"told_at,omitempty"`
	// Began is when the request came, if a hook saw it.
	Began time.Time `json:"began,omitzero"`
	// Supervision is set only in the file that OfSupervision names.
	Supervision json.RawMessage `json:"supervision,omitempty"`
	// Messages is set only in the file that AddMessage writes.
	Messages []Message `json:"messages,omitempty"`
}

// Asking says how the user can answer a hold from an agent's own interface. It is "" where that is not known.
type Asking string

// These are the ways to ask.
const (
	AskNobody  Asking = "nobody"  // The run is scheduled, or ends without another message.
	AskMessage Asking = "message" // The user's next message can answer.
	AskPrompt  Asking = "prompt"  // So can the agent's permission prompt, before a command.
)

// Runs returns the conversation's latest runs, oldest first.
func (s Session) Runs() []string {
	const most = 100
	if s.Run == "" || slices.Contains(s.Earlier, s.Run) {
		return s.Earlier
	}
	return slices.Concat(s.Earlier[max(0, len(s.Earlier)+1-most):], []string{s.Run})
}

// Dir holds a file for each session.
type Dir string

const keyDigits = 12

// Key returns a short name for any text. The key of a key is the key itself.
func Key(text string) string {
	if len(text) == keyDigits && strings.Trim(text, "0123456789abcdef") == "" {
		return text
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:keyDigits]
}

// OfRun returns the name of the session for a run that was not started by a hook.
func OfRun(run string) string { return "run " + run }

// OfProcess returns the name under which hooks keep what holds for all sessions of one agent's process.
func OfProcess(id string) string { return "process " + id }

// OfAgent returns the name of a whole agent's conversation. The ID comes from inside, so it counts only in one workspace.
func OfAgent(workspace, id string) string { return "agent " + workspace + "\x00" + id }

// OfLine returns the name under which a hook leaves its session for a line that comes through MCP.
func OfLine(line string) string { return "line " + line }

// OfTold returns the name under which the daemon keeps the holds that it has told a run's agent of.
func OfTold(run string) string { return "told " + run }

// OfSupervision returns the name under which a supervisor keeps its counts and its contract for one request of a run.
func OfSupervision(run string, began time.Time) string {
	return fmt.Sprint("supervision ", run, "\x00", began.UnixNano())
}

// OfQuestion returns the name under which a hook notes that the user is being asked about a line.
func OfQuestion(run, line string) string { return "question " + run + "\x00" + strings.TrimSpace(line) }

// OfScripted returns the name under which a hook notes that a model has written a later prompt.
func OfScripted(prompt string) string { return "scripted " + strings.Join(strings.Fields(prompt), " ") }

// Load returns a session, or the zero one.
func (d Dir) Load(name string) (s Session) {
	if text, err := os.ReadFile(filepath.Join(string(d), Key(name))); err != nil || json.Unmarshal(text, &s) != nil {
		return Session{}
	}
	return s
}

// Before returns the runs that came before a current run in its conversation.
func (d Dir) Before(run string) []string {
	files, _ := os.ReadDir(string(d))
	for _, file := range files {
		if s := d.Load(file.Name()); s.Run == run && len(s.Earlier) > 0 {
			return s.Earlier
		}
	}
	return nil
}

// Save replaces a session. Hooks may run side by side, and the last one wins.
func (d Dir) Save(name string, s Session) error {
	text, err := json.Marshal(s)
	temporary := filepath.Join(string(d), safefs.TemporaryName())
	if err = errors.Join(err, os.MkdirAll(string(d), 0o700)); err == nil {
		err = os.WriteFile(temporary, text, 0o600)
	}
	if err == nil {
		err = os.Rename(temporary, filepath.Join(string(d), Key(name)))
	}
	return err
}

// Forget removes a session.
func (d Dir) Forget(name string) { d.Take(name) }

// Take removes a session, and reports whether it was there. Of two callers at once, only one finds it.
func (d Dir) Take(name string) bool { return os.Remove(filepath.Join(string(d), Key(name))) == nil }

// Kept is how long a conversation can be resumed with its earlier runs.
const Kept = 30 * 24 * time.Hour

// Prune removes the sessions that were last saved longer ago than age.
func (d Dir) Prune(age time.Duration) {
	files, _ := os.ReadDir(string(d))
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(string(d), file.Name())) // The next Prune tries again.
		}
	}
}
