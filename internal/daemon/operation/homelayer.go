package operation

import (
	"log/slog"

	"clawrun/internal/daemon/private"
	"clawrun/internal/format/shadow"
	"clawrun/profiles"
)

// privateLayer returns the layer over home that the command sees, or nil. An agent and its start-up script
// have a login or a real directory within reach, so they must not run what commands have left there.
func (c *Confinement) privateLayer() *private.Layer {
	home := c.lease.Home()
	if home == "" || c.Request.Agent != nil || c.Request.OwnDir != "" || c.Plan.Profile.Filesystem.Outside != profiles.Hold {
		return nil
	}
	return c.service.Private.Of(private.Owner{Workspace: c.Request.Workspace, Profile: c.Plan.Profile.Name, Home: home})
}

func (c *Confinement) withheld() *shadow.Withheld {
	hidden, redacted := c.lease.Withheld()
	return &shadow.Withheld{Hidden: hidden, Redacted: redacted}
}

// showHome gives the command its private layer and, if it is staged, layers of its own for its writes there.
func (c *execution) showHome(writable bool) {
	layer := c.privateLayer()
	if layer == nil {
		return
	}
	if err := c.refresh(layer); err != nil {
		slog.Warn("a command may see an outdated copy in home", "error", err)
	}
	home := layer.Shown()
	if writable {
		home.Scratch = c.service.Private.Scratch()
	}
	if err := c.lease.SetHome(home); err != nil {
		slog.Warn("home stays read-only for a command", "error", err)
	}
}
