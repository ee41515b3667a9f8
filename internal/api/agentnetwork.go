package api

// AgentNetwork is what a whole agent reaches under every profile.
type AgentNetwork struct {
	Domains []string
	// URLs are those of the models that the user's variables and settings name, which may be on a private address.
	URLs []string
	// Proxies has the URLs of the user's proxies.
	Proxies []string
}
