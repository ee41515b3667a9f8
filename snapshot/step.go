package snapshot

// Step is what a supervisor did or found in a run. Its operation changes nothing.
type Step struct {
	Kind    string      `cbor:"1,keyasint"`
	Number  int         `cbor:"2,keyasint,omitempty"`
	Outcome string      `cbor:"3,keyasint,omitempty"`
	Detail  string      `cbor:"4,keyasint,omitempty"`
	Checks  []StepCheck `cbor:"5,keyasint,omitempty"`
}

// StepCheck is the result of one check of a contract.
type StepCheck struct {
	Quote    string `cbor:"1,keyasint,omitempty"`
	Command  string `cbor:"2,keyasint,omitempty"`
	Status   string `cbor:"3,keyasint"`
	ExitCode int    `cbor:"4,keyasint,omitempty"`
	TimedOut bool   `cbor:"5,keyasint,omitempty"`
	Output   string `cbor:"6,keyasint,omitempty"`
	Review   string `cbor:"7,keyasint,omitempty"`
}
