package client

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"clawrun/internal/format/screen"
	"clawrun/sandbox/command"
)

// IsTerminal reports whether fd is a terminal.
func IsTerminal(fd int) bool { return term.IsTerminal(fd) }

// terminal relays between the caller's terminal and the command's private one.
type terminal struct {
	output int
	// reading is set when stdin is the terminal and this process is in its foreground.
	reading bool
	// raw is set when stdout is the terminal too, and the command gets every key.
	// In a pipeline, other programs share the terminal, so its modes are left alone.
	raw  bool
	eof  byte
	keys func(typed []byte) // keys is Client.Keys.

	modes    sync.Mutex
	saved    *term.State
	restored bool

	screen screen.Modes
	master int
	open   bool // open means that a job still has the other side of the terminal.
}

func describeTerminal(fds []int) (*terminal, *command.Terminal, error) {
	t := &terminal{output: fds[len(fds)-1]}
	modes, err := unix.IoctlGetTermios(fds[0], unix.TCGETS)
	if err != nil {
		return nil, nil, err
	}
	size, err := unix.IoctlGetWinsize(t.output, unix.TIOCGWINSZ)
	if err != nil {
		return nil, nil, err
	}
	t.reading = fds[0] == 0 && inForegroundOf(0)
	t.raw, t.eof = t.reading && slices.Contains(fds, 1), modes.Cc[unix.VEOF]
	if !t.raw {
		// The real terminal already does this processing.
		modes.Oflag &^= unix.OPOST
		modes.Lflag &^= unix.ECHO | unix.ECHONL
	}
	return t, &command.Terminal{
		Modes: command.Modes{Input: modes.Iflag, Output: modes.Oflag, Control: modes.Cflag, Local: modes.Lflag, Characters: modes.Cc},
		Rows:  size.Row, Columns: size.Col,
	}, nil
}

func (s *streams) attachTerminal(master int) (err error) {
	t := s.terminal
	t.master = master
	if err := unix.SetNonblock(master, true); err != nil {
		return err
	}
	if t.raw {
		if t.saved, err = term.MakeRaw(0); err != nil {
			return err
		}
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	go func() {
		for range resized {
			t.copySize()
		}
	}()
	// These fail only when the terminal is gone, and SIGHUP tells the command that.
	var stderr *tail
	if t.output == 2 {
		stderr = &s.errors
	}
	see := func(output []byte) {
		stderr.add(output)
		t.screen.See(output)
	}
	s.running.Go(func() { t.open, _ = drain(t.output, master, s.ended, see) })
	if t.reading {
		go t.forwardKeys(master, s.ended)
	}
	return nil
}

func (t *terminal) copySize() {
	if size, err := unix.IoctlGetWinsize(t.output, unix.TIOCGWINSZ); err == nil {
		_ = unix.IoctlSetWinsize(t.master, unix.TIOCSWINSZ, size)
	}
}

// resume takes the terminal again after a suspension, unless the shell has put this process in the background.
func (t *terminal) resume() {
	t.modes.Lock()
	t.saved, t.restored = nil, false
	t.modes.Unlock()
	t.mayRead()
	t.copySize()
}

// If the terminal does not control this process, the process cannot be in its background.
func inForegroundOf(fd int) bool {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// forwardKeys copies input to the command. Nothing waits for it, since it may block if another reader takes a key first.
func (t *terminal) forwardKeys(master, ended int) {
	for {
		if _, err := feed(master, 0, ended, t.mayRead, t.keys); !errors.Is(err, io.EOF) || !IsTerminal(0) {
			return
		}
		if sent, _ := writeAll(master, []byte{t.eof}, ended); sent == 0 {
			return
		}
	}
}

// mayRead waits while this process is in the background, where a read would stop it.
// It has to poll, since `fg` sends no signal to a job that is running.
func (t *terminal) mayRead() bool {
	if !inForegroundOf(0) {
		time.Sleep(50 * time.Millisecond)
		return false
	}
	t.modes.Lock()
	defer t.modes.Unlock()
	if t.raw && t.saved == nil && !t.restored {
		t.saved, _ = term.MakeRaw(0)
	}
	return true
}

func (t *terminal) restore() {
	t.modes.Lock()
	defer t.modes.Unlock()
	if t.restored = true; t.saved != nil {
		_ = term.Restore(0, t.saved)
	}
}

// resetScreen does what a full-screen program had no time for, so that the user's shell, and clawrun's last words, can be seen.
func (t *terminal) resetScreen() {
	if inForegroundOf(t.output) {
		_, _ = writeAll(t.output, []byte(t.screen.Reset()), never) // This fails only when the terminal is gone.
	}
}
