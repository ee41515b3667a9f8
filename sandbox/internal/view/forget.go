package view

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"clawrun/internal/format/shadow"
)

// upperOf returns the lasting upper of the cache at a path, among those in dir.
func upperOf(dir, cache string) string {
	return path.Join(dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(cache))))
}

// ForgetCached drops what the uppers in dir have at and below some absolute paths, each of which lies inside a cache.
func (h *Host) ForgetCached(dir string, paths []string) (err error) {
	if shared, mounted := h.caches.Load(dir); mounted {
		c := shared.(*caches)
		c.mu.Lock()
		defer c.mu.Unlock()
	}
	for _, absolute := range paths {
		for cache := path.Dir(absolute); len(cache) > 1; cache = path.Dir(cache) {
			err = errors.Join(err, shadow.Forget(upperOf(dir, cache), absolute[len(cache)+1:]))
		}
	}
	return err
}
