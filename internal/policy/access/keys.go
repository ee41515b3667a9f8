package access

import (
	"clawrun/internal/policy/grants"
	"clawrun/sandbox/reach"
)

func keyedServices(grants.List) []reach.Service { return nil }
