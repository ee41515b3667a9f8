package sandbox

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/view"
)

// ErrNoOverlay means that a command can run only live.
var ErrNoOverlay = errors.New("cannot mount an overlay")

// Overlay is an empty layer to mount over a root.
type Overlay struct {
	Root, Upper, Work string
	UserXattr         bool
}

// mount needs the host's mounts. id names the mount.
func (o Overlay) mount(id string) (int, error) {
	renames := "redirect_dir=on"
	if o.UserXattr {
		renames = "userxattr" // The kernel refuses redirect_dir together with userxattr.
	}
	mount, err := mounts.Overlay{Lowers: []string{o.Root}, Upper: o.Upper, Work: o.Work}.Create("source="+protocol.MountSource(id), renames)
	if err != nil {
		return -1, fmt.Errorf("%w on %s (%w); %s", ErrNoOverlay, o.Root, err, view.OverlayRemedy)
	}
	return mount, nil
}

// makeMounts makes what the command alone will have: its overlays or, if it has none, an empty token.
func (p *Process) makeMounts() error {
	overlays := p.work.Overlays
	if len(overlays) > 0 {
		if mount, id, is := p.lease.takeSpare(overlays[0]); is {
			p.made.Add(protocol.Place{Path: overlays[0].Root, Root: true, Own: true}, mount)
			if p.mountID, overlays = id, overlays[1:]; len(overlays) == 0 {
				return nil
			}
		}
	}
	source := "source=" + protocol.MountSource(p.mountID)
	err := p.lease.task.views.WithHostMounts(func() error {
		for _, overlay := range overlays {
			mount, err := overlay.mount(p.mountID)
			if err != nil {
				return err
			}
			p.made.Add(protocol.Place{Path: overlay.Root, Root: true, Own: true}, mount)
		}
		if len(p.work.Overlays) > 0 {
			return nil
		}
		token, err := mounts.Create("tmpfs", unix.MOUNT_ATTR_RDONLY, source)
		if err != nil {
			return err
		}
		if p.made.Add(protocol.Place{Path: protocol.Token, Own: true}, token); p.work.Live == nil {
			return nil
		}
		for _, root := range p.lease.spec.Files.Roots {
			mount, err := mounts.Clone(root, unix.S_IFDIR, mounts.Inert)
			if err != nil {
				return err
			}
			p.made.Add(protocol.Place{Path: root, Root: true}, mount)
		}
		if p.redaction != nil {
			if err := p.redaction.copies.Make(&p.made); err != nil {
				return err
			}
		}
		return p.covers.Make(&p.made)
	})
	if err != nil {
		ipc.CloseAll(p.made.FDs)
	}
	return err
}
