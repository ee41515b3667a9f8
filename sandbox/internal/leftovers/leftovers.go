// Package leftovers deals with what an earlier daemon or an earlier boot left behind.
package leftovers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"clawrun/internal/base/safefs"
)

// AwaitShims waits for the shims, this daemon's or those of one that died, to finish ending their tasks.
func AwaitShims(lockPath string, patience time.Duration) error {
	lock, err := safefs.Lock(lockPath, patience)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("a task of the previous clawrund is still running; end the clawrun-shim process that holds %s", lockPath)
	} else if err != nil {
		return err
	}
	return lock.Close()
}

// ScratchOfThisBoot returns the directory for the tasks' /tmp, and removes those
// of earlier boots, as a machine does with its own.
func ScratchOfThisBoot(dir string) (string, error) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	current := strings.TrimSpace(string(bootID))
	boots, _ := os.ReadDir(dir)
	for _, boot := range boots {
		if boot.Name() != current {
			_ = safefs.RemoveTree(filepath.Join(dir, boot.Name())) // The next start tries again.
		}
	}
	return filepath.Join(dir, current), nil
}
