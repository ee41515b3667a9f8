package taskinit

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/protocol"
)

// descriptors is what a command gets to hold.
type descriptors struct {
	byNumber map[int]int // This pairs the command's descriptor numbers with init's.
	owned    []int       // These are closed once the command has started.
	terminal int         // This is the command's side of the terminal, or -1.
	master   []int       // This holds the terminal's master, if there is a terminal.
	// userNamespace is set for a reader, which has one of its own.
	userNamespace int
	// These come in the order that protocol.Launch describes.
	view            int
	mounts, cgroups []int
}

func (d *descriptors) closeMounts() {
	d.owned = slices.DeleteFunc(slices.Clone(d.owned), func(fd int) bool { return slices.Contains(d.mounts, fd) })
	ipc.CloseAll(d.mounts)
}

func (d *descriptors) highest() int {
	return slices.Max(slices.Concat([]int{2}, d.owned, slices.Collect(maps.Keys(d.byNumber))))
}

// mayShareMemory reports whether the child can do without a copy of init's memory, which would take a tenth of a
// command's time. A terminal's leader never execs, and a memory limit must not reach init.
func (d *descriptors) mayShareMemory() bool { return d.terminal < 0 && len(d.cgroups) == 0 }

func (d *descriptors) arrange(launch *protocol.Launch) error {
	spec, places := launch.Command, 1+len(launch.Places)
	if len(d.owned) < places+launch.Cgroups {
		return errors.New("the command's mounts did not arrive")
	}
	d.view, d.mounts, d.cgroups = d.owned[0], d.owned[1:places], d.owned[places:places+launch.Cgroups]
	passed := d.owned[places+launch.Cgroups:]
	if spec.Terminal != nil {
		if err := d.openTerminal(*spec.Terminal); err != nil {
			return fmt.Errorf("cannot open a terminal: %w", err)
		}
	}
	d.byNumber = map[int]int{}
	for _, file := range spec.Files {
		switch {
		case file.Source == command.Passed && len(passed) > 0:
			d.byNumber[file.FD], passed = passed[0], passed[1:]
		case file.Source == command.OwnTerminal && d.terminal >= 0:
			d.byNumber[file.FD] = d.terminal
		case file.Source == command.Null:
			null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
			if err != nil {
				return fmt.Errorf("cannot open /dev/null: %w", err)
			}
			d.byNumber[file.FD], d.owned = null, append(d.owned, null)
		default:
			return fmt.Errorf("descriptor %d did not arrive", file.FD)
		}
	}
	return nil
}

func (d *descriptors) openTerminal(state command.Terminal) error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/pts/ptmx", flags, 0)
	if err != nil {
		return err
	}
	d.master = []int{master}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return errno
	}
	d.terminal, d.owned = int(peer), append(d.owned, int(peer))
	modes := state.Modes
	return errors.Join(
		unix.IoctlSetTermios(d.terminal, unix.TCSETS, &unix.Termios{
			Iflag: modes.Input, Oflag: modes.Output, Cflag: modes.Control, Lflag: modes.Local, Cc: modes.Characters,
		}),
		unix.IoctlSetWinsize(d.terminal, unix.TIOCSWINSZ, &unix.Winsize{Row: state.Rows, Col: state.Columns}),
	)
}
