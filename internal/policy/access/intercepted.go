package access

import (
	"slices"

	"clawrun/internal/policy/grants"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// intercepted returns the services that have a key or a rule.
func intercepted(profile profiles.Profile, granted grants.List) []reach.Service {
	return slices.Concat(keyedServices(granted), ruledServices(profile))
}
