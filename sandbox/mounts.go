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

// makeMounts makes what the command alone will have: its overlays or, if it has none, an empty token.
func (p *Process) makeMounts() error {
	source := "source=" + protocol.MountSource(p.id)
	err := p.lease.task.views.WithHostMounts(func() error {
		for _, overlay := range p.work.Overlays {
			renames := "redirect_dir=on"
			if overlay.UserXattr {
				renames = "userxattr" // The kernel refuses redirect_dir together with userxattr.
			}
			mount, err := mounts.Overlay{Lowers: []string{overlay.Root}, Upper: overlay.Upper, Work: overlay.Work}.Create(source, renames)
			if err != nil {
				return fmt.Errorf("%w on %s (%w); %s", ErrNoOverlay, overlay.Root, err, view.OverlayRemedy)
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
