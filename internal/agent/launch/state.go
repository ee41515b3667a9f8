package launch

import "clawrun/profiles"

func (s *Start) addState(needs profiles.Agent) {
	s.Request.Agent.State = s.places.Expand(needs.State)
}
