package tree

// Companion is a file that a change set leaves as it is, but that a changed one is only sound with:
// a database beside its log, or the older tables of git's refs. Its content is saved, since the
// program that owns it may have rewritten it by the time of a rollback.
type Companion struct {
	// Path is relative to the directory of the change that lists it.
	Path  string `cbor:"1,keyasint"`
	Entry *Entry `cbor:"2,keyasint,omitempty"` // This is nil if nothing was there.
}

// Companions are those of one change.
type Companions []Companion

// All returns the companions. A nil receiver has none.
func (c *Companions) All() []Companion {
	if c == nil {
		return nil
	}
	return *c
}
