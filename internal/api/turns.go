package api

import "time"

// TurnHelper is the name under which clawrund reads a TurnEnd on stdin, and writes its TurnVerdict.
const TurnHelper = "clawrun-turn"

// SupervisorPrefix begins the text that sends an agent back, so that no hook takes it for the user's.
const SupervisorPrefix = "clawrun supervisor: "

// Ending is what an agent's hook tells of the end of a turn.
type Ending struct {
	Reply, Error string
	// Final means that the agent cannot be sent back.
	Final bool
	// Patience is how long the agent waits for its hook.
	Patience time.Duration
	// Hook is the program that reports it. An agent may have two, and only one of them supervises.
	Hook string
}

// TurnEnd asks for the end of a turn to be supervised.
type TurnEnd struct {
	Ending
	// As has the workspace, the profile, the run and the user's words.
	As Run
	// Began is when the request came. It tells apart the requests of one run.
	Began time.Time
}

// TurnVerdict is the answer to a TurnEnd. The zero value lets the turn end.
type TurnVerdict struct {
	// SendBack is what the agent is to do next, and Report is a line for the user.
	SendBack, Report string
}
