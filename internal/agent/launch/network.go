package launch

import (
	"slices"
	"strings"

	"clawrun/profiles"
)

var proxyVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}

func (s *Start) addNetwork(needs profiles.Agent) {
	agent := s.Request.Agent
	agent.Network.Domains, agent.Network.URLs = slices.Clone(needs.Hosts), slices.Clone(needs.URLs)
	for _, name := range needs.URLVariables {
		s.reach(s.places.Getenv(name))
	}
	for _, name := range proxyVariables {
		s.useProxy(s.places.Getenv(name))
	}
	// These addresses may hold a password.
	agent.Secrets = slices.Concat(agent.Secrets, proxyVariables, needs.URLVariables)
	// The copy of xdg-open that Node.js programs bring obeys BROWSER only if it finds no desktop.
	agent.Environment["XDG_CURRENT_DESKTOP"] = "X-Generic"
}

// reach lets the agent connect to the server at a URL. The URL must come from something that the agent cannot change without approval.
func (s *Start) reach(address string) { addURL(&s.Request.Agent.Network.URLs, address) }

// useProxy lets the agent ask a proxy for what it may reach. The same holds for its URL.
func (s *Start) useProxy(address string) { addURL(&s.Request.Agent.Network.Proxies, address) }

func addURL(list *[]string, address string) {
	if address = strings.TrimSpace(address); address == "" {
		return
	} else if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if !slices.Contains(*list, address) {
		*list = append(*list, address)
	}
}
