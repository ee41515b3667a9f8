package sandbox

import (
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/reach"
)

// CacheLayers returns where the command's writes to caches and prefixes go, each after those that it lies in. The task's commands share them.
func (s *Lease) CacheLayers() []reach.CacheLayer { return s.view.CacheLayers() }

// WatchOutside has report called just before the command changes a path outside its roots. Call it before Start.
// Of a staged command, it misses removals, new symlinks and directories, and files that are made with O_EXCL.
func (p *Process) WatchOutside(report func(absolute string)) { p.outside = report }

func (p *Process) reportOutside(a supervisor.Access) {
	if p.outside != nil && a.Kind != supervisor.Lock && a.Target.Path != "" && !p.inRoots(a.Target) {
		p.outside(a.Target.Path)
	}
}
