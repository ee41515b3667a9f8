package protected

// IsAgentSetting reports whether a call is refused only because its path is among an agent's settings.
func (g *Guard) IsAgentSetting(absolute string) bool { return g.Remove(absolute) == agentsSettings }
