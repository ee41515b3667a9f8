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

// Load reads the current settings, whose disk reserve then applies to later commands.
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
	return 0 // No command has run yet, and recovery may use all the space.
}

// Of returns what a collection keeps under these settings.
func Of(history settings.History) snapshot.Retention {
	return snapshot.Retention{Age: time.Duration(history.Keep), Size: int64(history.MaxSize), Grace: time.Duration(history.KeepAtLeast)}
}
