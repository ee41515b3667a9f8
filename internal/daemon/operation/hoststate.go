package operation

import (
	"sync"
	"sync/atomic"
)

// hostState is what one command has to do with the host's use of its roots.
type hostState struct {
	// pidFiles has the lock and PID files that it has made while live, which history may not have yet.
	pidFiles sync.Map
	// check serves its calls for a moment, since what that remembers goes out of date.
	check atomic.Pointer[hostCheck]
	// diverged is the conflict that showed it to work on a staged copy of files which another program is using.
	diverged atomic.Pointer[error]
}
