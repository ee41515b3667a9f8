package sandbox

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/fixup"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/reach"
)

// SetHome chooses the command's home, before Prepare. Without it, or after an error, that is the host's, read-only.
func (s *Lease) SetHome(home reach.Home) (err error) {
	if s.closeHome(); home.Kept != "" || home.Scratch != "" || len(home.Removed) > 0 {
		s.home, err = s.task.views.TakeHome(s.view, home)
	}
	return err
}

// Home returns the path of home without symlinks, or "" if there is none or it lies in a root.
func (s *Lease) Home() string { return s.view.HomeDir() }

// HomeLayers returns where the command's writes to home go. They last until the lease is released.
func (s *Lease) HomeLayers() []reach.HomeLayer {
	if s.home == nil {
		return nil
	}
	return s.home.Layers
}

// WroteHome reports whether anything is in those layers.
func (s *Lease) WroteHome() bool { return s.home != nil && s.home.Written() }

func (s *Lease) closeHome() {
	if s.home != nil {
		s.task.views.ReturnHome(s.view, s.home)
		s.home = nil
	}
}

func (s *Lease) namespace() int {
	if s.home != nil {
		return s.home.Namespace
	}
	return s.view.Namespace
}

func (s *Lease) homeFixUps() (overlays []*fixup.Overlay) {
	layers := s.HomeLayers()
	for _, layer := range layers {
		others := slices.Concat(s.home.Mounts, s.spec.Files.Roots)
		for _, other := range layers {
			others = append(others, other.Root)
		}
		others = slices.DeleteFunc(others, func(other string) bool { return safefs.Within(layer.Root, other) })
		overlays = append(overlays, &fixup.Overlay{Root: layer.Root, Upper: layer.Upper, Mounts: others, Vast: true})
	}
	return overlays
}

type moveLog struct {
	mu      sync.Mutex
	sources map[string]string
}

// Moves returns the old path of each thing that a staged command tried to rename from a root into home, or from one
// of home's entries into another, by its new path. Between mounts, such a rename fails and the program copies instead.
func (p *Process) Moves() map[string]string {
	p.moves.mu.Lock()
	defer p.moves.mu.Unlock()
	return maps.Clone(p.moves.sources)
}

func (p *Process) noteMove(a supervisor.Access) {
	const most = 100_000
	home := p.lease.Home()
	refused := a.Flags&unix.RENAME_NOREPLACE != 0 && a.Target.Type() == unix.S_IFDIR // mv tries this before it looks at its target.
	if a.Kind != supervisor.Move || home == "" || refused || !safefs.Within(a.Target.Path, home) {
		return
	}
	entry, _, _ := strings.Cut(strings.TrimPrefix(a.Target.Path, home+"/"), "/")
	if !p.inRoots(a.Source) && (!safefs.Within(a.Source.Path, home) || safefs.Within(a.Source.Path, home+"/"+entry)) {
		return
	}
	p.moves.mu.Lock()
	defer p.moves.mu.Unlock()
	if p.moves.sources == nil {
		p.moves.sources = map[string]string{}
	}
	if len(p.moves.sources) < most {
		p.moves.sources[a.Target.Path] = a.Source.Path
	}
}
