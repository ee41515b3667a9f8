package access

import (
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

func ruledServices(profiles.Profile) []reach.Service { return nil }
