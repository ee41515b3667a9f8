package view

import "clawrun/sandbox/reach"

// CacheLayers returns the view's caches and prefixes, each after those that it lies in.
func (v *View) CacheLayers() (layers []reach.CacheLayer) {
	for _, next := range v.plan.Pieces {
		if next.Kind == cache || next.Kind == private {
			layers = append(layers, reach.CacheLayer{Root: next.Path, Upper: upperOf(v.caches.dir, next.Path)})
		}
	}
	return layers
}
