package reftable

// Message returns why the entry was made, such as "commit: Add a test".
func (l Log) Message() string {
	in := input{rest: []byte(l.Details)}
	return string(in.message())
}

// message reads a log entry's details, and returns the last of them.
func (in *input) message() []byte {
	const zoneSize = 2
	in.take(in.number()) // This skips the committer's name.
	in.take(in.number()) // This skips the email address.
	in.number()          // This skips the time.
	in.take(zoneSize)
	return in.take(in.number())
}
