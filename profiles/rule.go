package profiles

// Rule admits some requests to a host. A host that has rules gets only the requests that one of them admits.
type Rule struct {
	Host    string   `toml:"host" json:"host"`
	Methods []string `toml:"methods,omitempty" json:"methods,omitempty"`
	Paths   []string `toml:"paths,omitempty" json:"paths,omitempty"`
	// ResponseType and ResponseSchema declare the answer. The schema is a file, relative to the profile.
	ResponseType   string `toml:"response_type,omitempty" json:"response_type,omitempty"`
	ResponseSchema string `toml:"response_schema,omitempty" json:"response_schema,omitempty"`
}
