package launch

import (
	"clawrun/internal/agent/integration"
	"clawrun/internal/config/statedir"
)

// rules is the Markdown that tells the model how to work with clawrun.
func (s *Start) rules() string {
	state, _ := statedir.Find() // The client has found it already.
	return integration.Rules(state, s.Request.Profile)
}
