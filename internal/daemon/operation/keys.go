package operation

import (
	"clawrun/internal/daemon/intercept"
	"clawrun/sandbox/reach"
)

func (*execution) keysFor(reach.Service) []intercept.Key { return nil }
