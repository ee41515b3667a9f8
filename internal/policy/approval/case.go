// Package approval decides whether a command passes or waits for the user. A Case turns facts into a
// Finding, and the Finding into a verdict. It reads no file and opens no connection itself.
package approval

import (
	"sync"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/scripts"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// Facts is all that a decision rests on. Whatever costs a read is a function, which is called only when there is something to judge.
type Facts struct {
	Request *api.Run
	Profile *profiles.Profile
	// EnforcedBy is the ceiling's file if that enforces policy, which no override then passes.
	EnforcedBy string
	// Home is the user's home directory, and Roots are the directories that the command may write.
	Home  string
	Roots []string
	// Command is the line as its author wrote it, and Reading is what that text would do.
	Command string
	Reading scripts.Reading
	Run     Run
	Grants  Grants
	// Documents returns the texts in the workspace that an agent takes instructions from.
	Documents func() []string
	// Contacts returns the hosts that the command has connected to, with their ports, but not the server of a database in history.
	Contacts func() []string
	// Repeats returns the recent operations that ran the same line in the same directory.
	Repeats func(within time.Duration) []snapshot.Operation
	// Messages returns the last messages of the conversation, which an override keeps.
	Messages func() []session.Message
	// SecondOpinion asks a model whether the user's words request the command.
	SecondOpinion func(words, command string) (bool, error)
}

// Run is what is remembered of the agent's run. A *runs.Run is one.
type Run interface {
	Seen() (outputs []string, incited string)
	Origin(absolute string) string
	IsSuspect(name string) bool
}

// Grants is what the user has allowed beforehand. UseFirst counts a use of the grant that it finds.
type Grants interface {
	UseFirst(wanted func(api.Grant) bool) (api.Grant, bool)
	First(wanted func(api.Grant) bool) (api.Grant, bool)
}

// Case decides on one command line.
type Case struct {
	Facts
	words  intent.Words
	wishes func() intent.Wishes
	// seen returns the outputs of the agent's tools, and the workspace's documents.
	seen func() []string
}

// New returns the case of a command line. It calls none of the facts' functions.
func New(facts Facts) *Case {
	c := &Case{Facts: facts, words: intent.Words(facts.Request.Words)}
	c.wishes = sync.OnceValue(c.words.Wishes)
	c.seen = sync.OnceValue(func() []string {
		outputs, _ := c.Run.Seen()
		return append(outputs, c.Documents()...)
	})
	return c
}
