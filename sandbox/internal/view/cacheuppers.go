package view

import (
	"slices"

	"clawrun/sandbox/reach"
)

// CacheLayers returns the view's caches and prefixes, each after those that it lies in.
func (v *View) CacheLayers() []reach.CacheLayer {
	v.listing.Do(func() {
		for _, next := range v.plan.Pieces {
			if next.Kind == cache || next.Kind == private {
				v.cacheLayers = append(v.cacheLayers, reach.CacheLayer{Root: next.Path, Upper: upperOf(v.caches.dir, next.Path)})
			}
		}
	})
	return slices.Clone(v.cacheLayers)
}
