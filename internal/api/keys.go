package api

import "time"

// KeyValue is the real value of a key. It is kept in memory only.
type KeyValue struct {
	User   string // User is the account that a token from git's credential helper belongs to.
	Secret string
}

// KeyPatience is how long a command may take to print a key, which may include asking the user for a passphrase.
const KeyPatience = 2 * time.Minute

// BrokeredKeys has the client start a helper that fetches keys after it has exited, on the one descriptor.
const BrokeredKeys GrantKind = "key-helper"
