package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/daemon/launcher"
)

var errAlreadyServed = errors.New("another clawrund is listening")

// lockStore waits for any daemon that has the history open. That daemon is either exiting, or still
// recovering after its launcher was interrupted, in which case it stays and begins to listen.
func lockStore(state statedir.Dir) (*os.File, error) {
	const lookEvery = 50 * time.Millisecond
	for deadline := time.Now().Add(launcher.Patience); time.Now().Before(deadline); {
		lock, err := safefs.Lock(filepath.Join(state.Store(), "lock"), lookEvery)
		if err == nil {
			return lock, nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, state.Unwritable(err)
		}
		if socket, err := ipc.Dial(state.Socket()); err == nil {
			ipc.CloseAll([]int{socket})
			return nil, errAlreadyServed
		}
	}
	return nil, fmt.Errorf("another clawrund has the history in %s open and does not answer; end that process", state)
}
