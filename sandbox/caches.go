package sandbox

import "path/filepath"

// CachesOf returns the directory of the lasting layers over the caches and prefixes of a workspace and profile.
func (r *Runtime) CachesOf(workspace, profile string) string {
	return filepath.Join(r.config.Caches, taskKey{workspace: workspace, profile: profile}.name())
}

// ForgetCached drops what the layers in such a directory have at and below some absolute paths, so that later commands
// see the host's files there. It passes over a path that is in no cache.
func (r *Runtime) ForgetCached(dir string, paths []string) error {
	return r.host.ForgetCached(dir, paths)
}
