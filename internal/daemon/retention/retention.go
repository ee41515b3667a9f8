// Package retention applies the settings for how much history is kept and how much disk stays free.
package retention

import (
	"sync/atomic"
	"time"

	"clawrun/internal/config/settings"
	"clawrun/snapshot"
)

// Settings is the file that says how much history is kept. It is safe for concurrent use.
type Settings struct {
	Path   string
	loaded atomic.Pointer[settings.History]
}

// Load reads the settings as they are now, and holds later commands to their reserve.
func (s *Settings) Load() (settings.History, error) {
	history, err := settings.Load(s.Path)
	if err == nil {
		s.loaded.Store(&history)
	}
	return history, err
}

// Reserve returns the bytes that commands leave free on a volume of a given size.
func (s *Settings) Reserve(volume int64) int64 {
	if history := s.loaded.Load(); history != nil {
		return history.ReserveOn(volume)
	}
	return 0 // no command has run, and recovery may use it all
}

// Of returns what a collection keeps under these settings.
func Of(history settings.History) snapshot.Retention {
	return snapshot.Retention{Age: time.Duration(history.Keep), Size: int64(history.MaxSize), Grace: time.Duration(history.KeepAtLeast)}
}
