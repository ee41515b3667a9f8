package profiles

// Agent says what a program needs when `clawrun agent` runs it. Paths are as they are written; Places expands them.
type Agent struct {
	// State lists its login, settings, memory and transcripts, which it sees and keeps.
	State []string `toml:"state,omitempty" json:"state,omitempty"`
	// Secrets has patterns for the variables that it gets although commands do not.
	Secrets []string `toml:"secrets,omitempty" json:"secrets,omitempty"`
	// Environment has variables to set for it. A $NAME in a value stands for the user's variable.
	Environment map[string]string `toml:"environment,omitempty" json:"environment,omitempty"`
	// Hosts are the domains that it reaches under every profile.
	Hosts []string `toml:"hosts,omitempty" json:"hosts,omitempty"`
	// URLVariables name the variables that may hold the address of its model.
	URLVariables []string `toml:"url_variables,omitempty" json:"url_variables,omitempty"`
}
