package client

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"clawrun/sandbox/command"
)

// IsTerminal reports whether fd is a terminal.
func IsTerminal(fd int) bool { return term.IsTerminal(fd) }

// terminal is the caller's, which the command's private one stands in for.
type terminal struct {
	output int
	// reading is set when stdin is the terminal and this process is in its foreground.
	reading bool
	// raw is set when stdout is the terminal too, and the command gets every key.
	// In a pipeline, other programs share the terminal, so its modes are left alone.
	raw   bool
	eof   byte
	saved *term.State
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
	if fds[0] == 0 {
		// A terminal that does not control this process has no foreground to be out of.
		group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
		t.reading = err != nil || group == unix.Getpgrp()
	}
	t.raw, t.eof = t.reading && slices.Contains(fds, 1), modes.Cc[unix.VEOF]
	if !t.raw {
		// The real terminal does these already.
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
			if size, err := unix.IoctlGetWinsize(t.output, unix.TIOCGWINSZ); err == nil {
				_ = unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, size)
			}
		}
	}()
	// These fail only when the terminal is gone, and SIGHUP tells the command that.
	var stderr *tail
	if t.output == 2 {
		stderr = &s.errors
	}
	s.running.Go(func() { _ = drain(t.output, master, s.ended, stderr) })
	if t.reading {
		go t.forwardKeys(master, s.ended)
	}
	return nil
}

// forwardKeys is not waited for, since another reader may win a key and leave it blocked.
func (t *terminal) forwardKeys(master, ended int) {
	for {
		if _, err := feed(master, 0, ended); !errors.Is(err, io.EOF) || !IsTerminal(0) {
			return
		}
		if sent, _ := writeAll(master, []byte{t.eof}, ended); sent == 0 {
			return
		}
	}
}

func (t *terminal) restore() {
	if t.saved != nil {
		_ = term.Restore(0, t.saved)
	}
}
