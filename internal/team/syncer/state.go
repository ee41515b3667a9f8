package syncer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
)

// state is the directory of one chain.
type state string

func stateOf(home statedir.Dir, address string, anonymized bool) state {
	sum := sha256.Sum256([]byte(address))
	name := fmt.Sprintf("%x", sum[:8])
	if anonymized {
		name += "-anonymized"
	}
	return state(filepath.Join(home.Chains(), name))
}

func (s state) file(name string) string { return filepath.Join(string(s), name) }

func (s state) exists() bool {
	_, err := os.Stat(s.file(api.SyncStatusFile))
	return err == nil
}

// lock waits for the turn to sync.
func (s state) lock(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(s.file("patches"), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(s.file("turn"), os.O_CREATE|os.O_RDWR, 0o600)
	for err == nil {
		if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return file, nil
		} else if errors.Is(err, unix.EWOULDBLOCK) {
			time.Sleep(20 * time.Millisecond)
			err = context.Cause(ctx)
		}
	}
	_ = file.Close() // Nothing was written.
	return nil, err
}

// cursor is a copy of the chain's own, which can be read without the key or the turn. It may lag.
func (s state) cursor() []byte {
	cursor, _ := os.ReadFile(s.file("cursor")) // Without it, all of history counts as new.
	return cursor
}

func (s state) status() (status api.SyncStatus) {
	if data, err := os.ReadFile(s.file(api.SyncStatusFile)); err != nil || json.Unmarshal(data, &status) != nil {
		return api.SyncStatus{}
	}
	return status
}

func (s state) setStatus(status api.SyncStatus) error {
	data, err := json.Marshal(status)
	if err != nil {
		return err
	}
	return safefs.WriteDurably(s.file(api.SyncStatusFile), data)
}
