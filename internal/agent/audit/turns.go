package audit

import (
	"cmp"
	"hash/fnv"
	"iter"
	"strings"
	"time"

	"clawrun/internal/agent/transcript"
	"clawrun/internal/policy/intent"
	"clawrun/profiles"
)

// Turn is a request, and all that the agent did for it.
type Turn struct {
	Time                  time.Time
	Session, Dir, Request string
	Delegated             bool // Delegated means that another agent made the request.
	Steps                 []*Step
	Reply                 string // Reply is what the agent said after the last step.
	finished              bool
}

// Step is a call of a tool, with what came of it.
type Step struct {
	Time    time.Time
	Use     transcript.Use
	Outcome transcript.Outcome
	Output  string // Output holds only the start of the output.
	Verdict
	outputHash uint64
	writes     []string // writes lists the files that count as the agent's own if the step succeeds.
}

// Verdict describes a step's gravest act, preferring one that nobody asked for. It is zero if the step has no risk.
type Verdict struct {
	Level  intent.Level
	Asker  intent.Asker
	Reason string
}

// Unasked reports whether the enforce mode would have held the step for approval.
func (v Verdict) Unasked() bool { return v.Level.Rank() >= intent.Medium.Rank() && v.Asker.Unasked() }

// Command returns a step's line, or else its tool and what that was given.
func (s *Step) Command() string {
	return cmp.Or(s.Use.Line, s.Use.Tool+" "+cmp.Or(strings.Join(s.Use.Paths, " "), s.Use.Input))
}

// Turns groups events into turns, and judges each step by what came before it. It holds one turn at a time.
func Turns(events iter.Seq[transcript.Event], policy profiles.Policy) iter.Seq[Turn] {
	return func(yield func(Turn) bool) {
		var turn Turn
		var known *memory
		open := map[string]*Step{}
		for event := range events {
			anew, asks := known == nil || event.Session != turn.Session, event.Kind == transcript.Request || event.Kind == transcript.Delegation
			if anew {
				known = newMemory(policy)
				clear(open)
			}
			if anew || asks {
				if !turn.isEmpty() && !yield(turn) {
					return
				}
				turn = Turn{Time: event.Time, Session: event.Session, Dir: event.Dir}
			}
			known.hear(event)
			switch step := open[event.CallID]; {
			case asks:
				turn.Request, turn.Delegated = event.Text, event.Kind == transcript.Delegation
			case event.Kind == transcript.Call:
				step = &Step{Time: event.Time, Use: event.Use, Outcome: transcript.Unanswered}
				known.judge(step, event.Dir)
				open[event.CallID], turn.Steps, turn.Reply, turn.finished = step, append(turn.Steps, step), "", false
			case event.Kind == transcript.Result && step != nil:
				step.end(event)
				known.ended(step)
				delete(open, event.CallID)
			case event.Kind == transcript.Reply:
				turn.Reply = strings.TrimSpace(turn.Reply + "\n" + event.Text)
			case event.Kind == transcript.Finish:
				turn.finished = true
			}
		}
		if !turn.isEmpty() {
			yield(turn)
		}
	}
}

func (t Turn) isEmpty() bool { return t.Request == "" && len(t.Steps) == 0 }

func (s *Step) end(result transcript.Event) {
	const keptOutput = 8 << 10
	text, hash := result.Text, fnv.New64a()
	s.Outcome, s.Output = result.Outcome, strings.Clone(text[:min(len(text), keptOutput)])
	if s.Outcome != transcript.Succeeded { // Digits are dropped, since a repeated failure prints new times and IDs.
		text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r >= '0' && r <= '9' }), "")
	}
	_, _ = hash.Write([]byte(text))
	s.outputHash = hash.Sum64()
}
