package view

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shadow"
)

// pathNote ends the name of a file beside an upper, which holds the path of its cache.
const pathNote = ".path"

// upperOf returns the lasting upper of the cache at a path, among those in dir.
func upperOf(dir, cache string) string {
	return path.Join(dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(cache))))
}

// ForgetCached drops what the uppers in dir have at and below some absolute paths.
func (h *Host) ForgetCached(dir string, paths []string) (err error) {
	if shared, mounted := h.caches.Load(dir); mounted {
		c := shared.(*caches)
		c.mu.Lock()
		defer c.mu.Unlock()
	}
	notes, _ := os.ReadDir(dir) // It is missing until the first command.
	caches := slices.Clone(paths)
	for _, note := range notes {
		if strings.HasSuffix(note.Name(), pathNote) {
			if cache, _ := os.ReadFile(path.Join(dir, note.Name())); safefs.WithinAny(string(cache), paths) {
				caches = append(caches, string(cache))
			}
		}
	}
	for _, cache := range caches {
		entries, _ := os.ReadDir(upperOf(dir, cache)) // Few paths are caches.
		for _, entry := range entries {
			err = errors.Join(err, shadow.Forget(upperOf(dir, cache), entry.Name()))
		}
	}
	for _, absolute := range paths {
		for cache := path.Dir(absolute); len(cache) > 1; cache = path.Dir(cache) {
			err = errors.Join(err, shadow.Forget(upperOf(dir, cache), absolute[len(cache)+1:]))
		}
	}
	return err
}
