// Package effects has the old names of what is now in protected, loss and scripts.
package effects

import (
	"clawrun/internal/policy/loss"
	"clawrun/internal/policy/protected"
	"clawrun/internal/policy/scripts"
)

// The old names.
type (
	Scope      = protected.Scope
	Provenance = protected.Provenance
	Owner      = protected.Owner
	Finding    = protected.Finding
	Guard      = protected.Guard
)

// The old names.
var (
	Review   = protected.Review
	NewGuard = protected.NewGuard
	InPlace  = protected.InPlace
)

// The old names.
type (
	Case = loss.Case
	Harm = loss.Harm
)

// The old names.
var (
	Rebuildable = loss.Rebuildable
	Protected   = loss.Protected
	Unasked     = loss.Unasked
	Serious     = loss.Serious
)

// The old names.
type (
	Reader  = scripts.Reader
	Reading = scripts.Reading
)
