package view

import (
	"log/slog"
	"time"

	"clawrun/internal/format/shadow"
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
