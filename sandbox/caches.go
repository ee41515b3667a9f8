package sandbox

import (
	"path/filepath"

	"clawrun/internal/base/layerdir"
)

// CachesOf returns the directory of the lasting layers over the caches and prefixes of a workspace and profile.
func (r *Runtime) CachesOf(workspace, profile string) string {
	return filepath.Join(r.config.Caches, taskKey{workspace: workspace, profile: profile}.name())
}

// ForgetCached drops what the layers in such a directory have at and below some absolute paths, so that later commands
// see the host's files there. It passes over a path that is in no cache.
func (r *Runtime) ForgetCached(dir string, paths []string) error {
	defer layerdir.Touch(dir)
	return r.host.ForgetCached(dir, paths)
}

// cacheUse counts the leases on one directory of layers, and those among them that are being released.
type cacheUse struct{ leases, ending int }

func (t *Task) countUse(leases, ending int) {
	r := t.runtime
	use := r.cacheUses[t.caches]
	if use = (cacheUse{use.leases + leases, use.ending + ending}); use.leases == 0 {
		delete(r.cacheUses, t.caches)
	} else {
		r.cacheUses[t.caches] = use
	}
}

// WhileUnused calls work while no command or job uses a directory of layers, and reports false if one does.
// It first ends the task that has them mounted, so work may move the directory away. New commands wait, so work must be brief.
func (r *Runtime) WhileUnused(dir string, work func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for use := r.cacheUses[dir]; use.leases > 0; use = r.cacheUses[dir] {
		if use.leases > use.ending {
			return false
		}
		r.released.Wait()
	}
	for _, task := range r.tasks {
		if task.caches == dir {
			r.retire(task)
		}
	}
	r.host.CloseCaches(dir)
	work()
	return true
}

// InUse reports whether a command or job uses a directory of layers.
func (r *Runtime) InUse(dir string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cacheUses[dir].leases > r.cacheUses[dir].ending
}
