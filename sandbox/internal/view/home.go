package view

import (
	"log/slog"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/reach"
)

// mostIdleHomes is enough for the commands that an agent runs at once.
const mostIdleHomes = 4

// Home is a copy of a view in which home has overlays of its own. One command has it at a time. Few commands
// write there, so one that is still clean goes on to the next command, which then pays for no mount.
type Home struct {
	Namespace int
	Layers    []reach.HomeLayer
	// Mounts are the paths in home at which something else is mounted.
	Mounts []string

	spec     reach.Home
	dir      string
	modes    []uint32 // These are the first modes of the uppers.
	overlays []overlay
	copied   *survey // This has the host's files of which the overlays show copies.
}

// TakeHome returns a home for a view that is in use, or nil if the view shows none of the host's. Call ReturnHome afterwards.
func (k *Keeper) TakeHome(v *View, spec reach.Home) (*Home, error) {
	if idle := k.takeIdle(v, spec); idle != nil {
		return idle, nil
	}
	areas := v.plan.homeAreas()
	if len(areas) == 0 {
		return nil, nil
	}
	h := &Home{Namespace: -1, spec: spec}
	if err := thread.WithOwnMounts((&homeBuilder{Home: h, view: v, areas: areas, empty: k.host.Empty}).build); err != nil {
		h.close()
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	v.busyHomes = append(v.busyHomes, h)
	return h, nil
}

func (k *Keeper) takeIdle(v *View, spec reach.Home) *Home {
	k.mu.Lock()
	defer k.mu.Unlock()
	v.idleHomes = slices.DeleteFunc(v.idleHomes, func(h *Home) bool {
		outdated := h.spec.Version != spec.Version || !h.copied.holds()
		if outdated {
			go h.close()
		}
		return outdated
	})
	at := slices.IndexFunc(v.idleHomes, func(h *Home) bool { return h.spec.Scratch == spec.Scratch })
	if at < 0 {
		return nil
	}
	h := v.idleHomes[at]
	v.idleHomes, v.busyHomes = slices.Delete(v.idleHomes, at, at+1), append(v.busyHomes, h)
	return h
}

// ReturnHome ends a use of a home, and removes what was written in it.
func (k *Keeper) ReturnHome(v *View, h *Home) {
	clean := !h.Written()
	k.mu.Lock()
	v.busyHomes = slices.DeleteFunc(v.busyHomes, func(other *Home) bool { return other == h })
	if clean = clean && len(v.idleHomes) < mostIdleHomes; clean {
		h.refresh()
		v.idleHomes = append(v.idleHomes, h)
	}
	k.mu.Unlock()
	if !clean {
		h.close()
	}
}

// Written reports whether a command has changed anything in the layers.
func (h *Home) Written() bool {
	for i, layer := range h.Layers {
		upper, err := safefs.Open(layer.Upper)
		if err != nil {
			return true
		}
		stat, statErr := upper.Info()
		written, listErr := upper.HasNames()
		if upper.Close(); statErr != nil || listErr != nil || written || stat.Mode != h.modes[i] {
			return true
		}
	}
	return false
}

func (h *Home) refresh() {
	for _, o := range h.overlays {
		o.refresh()
	}
}

func (h *Home) close() {
	for _, o := range h.overlays {
		_ = unix.Close(o.context)
	}
	_ = unix.Close(h.Namespace)
	if h.dir == "" {
		return
	}
	if err := safefs.RemoveTree(h.dir); err != nil && !os.IsNotExist(err) {
		slog.Warn("cannot remove a layer over home", "error", err)
	}
}

// HomeDir returns the path of home without symlinks, or "" if there is none or it lies in a root.
func (v *View) HomeDir() string { return v.plan.Home }
