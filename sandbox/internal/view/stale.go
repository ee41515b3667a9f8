package view

import (
	"log/slog"
	"os"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shadow"
	"clawrun/sandbox/internal/upper"
)

// dropStale takes out of a view's caches what the host has changed since, or the view withholds. It reports whether there was any.
func (c *caches) dropStale(v *View) (dropped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for cache, layer := range c.byPath {
		if _, holds := layer.holders[v]; !holds || layer.content.piece.Source == "" {
			continue
		}
		now := time.Now()
		if layer.tracker == nil {
			layer.tracker, layer.synced = shadow.Track(upperOf(c.dir, cache), cache), now
		}
		some, err := layer.tracker.Sync(shadow.Withheld{Hidden: v.plan.Hidden, Redacted: v.plan.Redacted}, layer.synced)
		if err != nil {
			slog.Warn("commands may see an outdated copy in a cache", "cache", cache, "error", err)
		}
		layer.synced, dropped = now, dropped || some
	}
	return dropped
}

// beforeMount notes which cache an upper is for, and ends its tracker, since a fork may have replaced the directory.
func (l *cacheLayer) beforeMount(dir upper.Dir, next piece) {
	if note := string(dir) + pathNote; safefs.FileType(note) == 0 {
		_ = os.WriteFile(note, []byte(next.Path), 0o600) // Without it, only a reset of a path above the cache misses it.
	}
	if l.tracker != nil {
		l.tracker.Close()
		l.tracker = nil
	}
	if next.Source == "" && safefs.FileType(next.Path) == 0 {
		// The host may have removed the whole cache, and then the copies of its files go.
		once := shadow.Track(string(dir), next.Path)
		defer once.Close()
		if _, err := once.Sync(shadow.Withheld{}, time.Now()); err != nil {
			slog.Warn("commands may see an outdated copy in a cache", "cache", next.Path, "error", err)
		}
	}
}

// CloseCaches forgets the uppers in dir, which no view may be using.
func (h *Host) CloseCaches(dir string) {
	shared, mounted := h.caches.LoadAndDelete(dir)
	if !mounted {
		return
	}
	c := shared.(*caches)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, layer := range c.byPath {
		if layer.tracker != nil {
			layer.tracker.Close()
		}
	}
}
