package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Hold is an operation that waits for an answer.
type Hold struct {
	ID, Run string
	Since   time.Time
	// Connection is set if it asks for a blocked domain or port.
	Connection bool
}

// Situation is what is known when a message arrives.
type Situation struct {
	// Held has the holds of the agent's workspace, and Runs has the runs of its conversation.
	Held []Hold
	Runs []string
	// Told has the holds that the agent was told of in its last turn, and ToldAt is the last time that it was.
	Told   []string
	ToldAt time.Time
	// WentOn means that the agent has changed files since, so that its last question may have been another.
	WentOn bool
	// Typed is when the user sent the message, and Previous when they sent the one before, if that is known.
	Typed, Previous time.Time
}

// Choose returns the IDs of the holds that an answer settles. The error says why it settles none.
// A bare answer that is plainly about something else gives neither.
func (s Situation) Choose(answer Answer) (chosen []string, _ error) {
	if len(answer.IDs) == 0 {
		return s.chooseBare()
	}
	for _, prefix := range answer.IDs {
		named := s.heldWhere(func(op Hold) bool { return strings.HasPrefix(op.ID, prefix) })
		switch {
		case len(named) == 0:
			return nil, fmt.Errorf("nothing in this workspace is held as %s; `clawrun log --held` lists what waits", prefix)
		case len(named) > 1:
			return nil, fmt.Errorf("several holds begin with %s; the user can give more digits", prefix)
		case !s.Typed.After(named[0].Since):
			return nil, fmt.Errorf("it was typed before %s was held; the user can send it again", named[0].ID)
		case !slices.Contains(chosen, named[0].ID):
			chosen = append(chosen, named[0].ID)
		}
	}
	return chosen, nil
}

func (s Situation) chooseBare() ([]string, error) {
	wasTold := func(op Hold) bool { return slices.Contains(s.Told, op.ID) }
	// A blocked connection needs its ID, since the command may have done well without it, and the agent may never have asked.
	waiting := s.heldWhere(func(op Hold) bool {
		return !op.Connection && (wasTold(op) || slices.Contains(s.Runs, op.Run))
	})
	var why string
	switch {
	case !slices.ContainsFunc(waiting, wasTold):
		return nil, nil
	case len(waiting) > 1:
		why = fmt.Sprintf("%d holds wait", len(waiting))
	case !s.Typed.After(s.ToldAt):
		why = "it was typed before the hold"
	case s.WentOn, s.Previous.After(s.ToldAt):
		why = "it may answer another question"
	default:
		return []string{waiting[0].ID}, nil
	}
	return nil, errors.New(why + "; to settle one, the user can " + HowToAnswer(waiting[0].ID))
}

func (s Situation) heldWhere(wanted func(Hold) bool) []Hold {
	return slices.DeleteFunc(slices.Clone(s.Held), func(op Hold) bool { return !wanted(op) })
}
