package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"clawrun/internal/safefs"
)

// awaitShims waits for the shims of a daemon that died to finish ending their tasks.
func awaitShims(lockPath string) error {
	if err := os.MkdirAll(filepath.Dir(lockPath), 0o700); err != nil {
		return err
	}
	lock, err := safefs.Lock(lockPath, 30*time.Second)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("a task of the previous clawrund is still running; end the clawrun-shim process that holds %s", lockPath)
	} else if err != nil {
		return err
	}
	return lock.Close()
}

// scratchOfThisBoot returns the directory for the tasks' /tmp, and removes those
// of earlier boots, as a machine does with its own.
func scratchOfThisBoot(dir string) (string, error) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	current := strings.TrimSpace(string(bootID))
	boots, _ := os.ReadDir(dir)
	for _, boot := range boots {
		if boot.Name() != current {
			_ = safefs.RemoveTree(filepath.Join(dir, boot.Name())) // tried again at the next start
		}
	}
	return filepath.Join(dir, current), nil
}
