package launch

import "clawrun/profiles"

func (s *Start) addNetwork(needs profiles.Agent) {
	s.Request.Agent.Network.Domains = needs.Hosts
	for _, name := range needs.URLVariables {
		s.reach(s.places.Getenv(name))
	}
}

// reach lets the agent connect to the server at a URL. The URL must come from something that the agent cannot change without approval.
func (s *Start) reach(address string) {
	if address != "" {
		network := &s.Request.Agent.Network
		network.URLs = append(network.URLs, address)
	}
}
