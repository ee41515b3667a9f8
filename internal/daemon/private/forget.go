package private

import (
	"errors"
	"slices"

	"clawrun/internal/base/layerdir"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shadow"
)

// Forget drops the private copies and removals at and below some absolute paths, so that later commands see the host's
// files there. The removal of a directory above such a path goes too.
func (l *Layer) Forget(paths []string) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.exists {
		return nil
	}
	removed := slices.Clone(l.removed)
	for _, absolute := range paths {
		if absolute != l.owner.Home && safefs.Within(absolute, l.owner.Home) {
			err = errors.Join(err, shadow.Forget(l.files(), l.relative(absolute)))
			removed = slices.DeleteFunc(removed, func(name string) bool { return safefs.Within(name, absolute) || safefs.Within(absolute, name) })
		}
	}
	l.version++
	layerdir.Touch(l.dir)
	return errors.Join(err, l.setRemoved(removed))
}
