package operation

import (
	"sync"
	"sync/atomic"

	"clawrun/snapshot"
)

// hostState is what one command has to do with the host's use of its roots.
type hostState struct {
	// pidFiles has the lock and PID files that it has made while live, which history may not have yet.
	pidFiles sync.Map
	// diverged means that it works on a staged copy of files that another program is using.
	diverged atomic.Pointer[snapshot.Conflict]
}
