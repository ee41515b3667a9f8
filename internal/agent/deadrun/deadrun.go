// Package deadrun tells a run that died from one that finished, whatever its status says.
package deadrun

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// End is how an agent's run ended.
type End struct {
	// Reply is its last message, or all of its stdout. Errors is the end of its stderr, or the error that it reported.
	Reply, Errors string
	// Code is its exit status, and TimedOut means that it was ended for taking too long.
	Code     int
	TimedOut bool
}

// Outcome is what became of a run.
type Outcome string

// These are the outcomes.
const (
	Finished   Outcome = "finished"
	Empty      Outcome = "empty"
	Fallback   Outcome = "fallback"
	Timeout    Outcome = "timeout"
	Overloaded Outcome = "overloaded"
	Refused    Outcome = "refused"
	Failed     Outcome = "failed" // It gave an error that another try would give too, such as a bad login.
)

// Dead reports whether another try may do better.
func (o Outcome) Dead() bool { return o == Empty || o == Fallback || o == Timeout || o == Overloaded }

// The shell and timeout(1) give these statuses.
const timedOut, cannotRun, notFound, interrupted = 124, 126, 127, 130

// Classify returns the outcome, and a few words on what shows it.
func Classify(end End) (_ Outcome, evidence string) {
	if end.TimedOut {
		return Timeout, "it ran out of time"
	}
	switch end.Code {
	case timedOut:
		return Timeout, "exit status 124"
	case cannotRun, notFound, interrupted:
		return Failed, cmp.Or(brief(lastLine(plain(end.Errors))), fmt.Sprint("exit status ", end.Code))
	}
	said := read(end.Reply)
	reply := plain(said.reply)
	if said.refused || isRefusal(reply) {
		return Refused, cmp.Or(brief(reply), "the model refused")
	}
	if problem := plain(said.problem); problem != "" {
		return cmp.Or(cause(problem), stock(problem), Failed), brief(problem)
	}
	outcome := stock(reply)
	if outcome != "" && outcome != Fallback {
		return outcome, brief(reply)
	}
	// An agent that answered and exited 0 has got past whatever its stderr says.
	if end.Code != 0 || reply == "" || outcome == Fallback {
		if found, line := causeIn(plain(end.Errors), end.Code != 0); found != "" {
			return found, brief(line)
		}
	}
	if last := lastLine(reply); end.Code != 0 && outcome == "" && stock(last) != "" {
		return stock(last), brief(last)
	}
	switch {
	case outcome == Fallback:
		return Fallback, brief(reply)
	case reply == "" && end.Code != 0:
		return Empty, fmt.Sprint("the reply is empty, with exit status ", end.Code)
	case reply == "":
		return Empty, "the reply is empty"
	case end.Code != 0:
		return Failed, fmt.Sprint("exit status ", end.Code)
	}
	return Finished, ""
}

// Reply returns the agent's last message, taken out of its JSON if it printed that.
func Reply(stdout string) string { return read(stdout).reply }

// plain removes what a terminal would not show.
func plain(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r == '’' {
			return '\''
		}
		if !unicode.IsSpace(r) && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "?"))))
}

func lastLine(text string) string { return text[strings.LastIndexByte(text, '\n')+1:] }

// brief cuts between words, since half of a secret could no longer be masked.
func brief(text string) string {
	const longest = 200
	var words []string
	size := 0
	for word := range strings.FieldsSeq(text) {
		if size += len(word) + 1; size > longest {
			return strings.Join(append(words, "..."), " ")
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
