// Package password has the system check the user's password. su reads it from the terminal, so it never passes through clawrun.
package password

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"clawrun/internal/base/system"
)

// ErrNotAsked means that the system let the user through without a password, which proves nothing.
var ErrNotAsked = errors.New("the system asks this account for no password")

// Check runs su to the user's own account on the terminal, and returns its path. Unlike sudo, su keeps no ticket and serves every account.
func Check() (checker string, err error) {
	if os.Getuid() == 0 {
		return "", ErrNotAsked
	}
	account, err := user.Current()
	if err != nil {
		return "", err
	}
	if checker, err = system.Program("su"); err != nil {
		return "", err
	}
	if !term.IsTerminal(0) {
		return "", errors.New("there is no terminal to type it on")
	}
	su := exec.Command(checker, "-c", "true", "--", account.Username)
	su.Dir, su.Env = "/", []string{"PATH=/usr/bin:/bin", "LANG=" + os.Getenv("LANG")}
	return checker, ask(su, os.Stdin, os.Stderr)
}

// ask runs a checker on a terminal, and succeeds only if it both asked for a secret and accepted it.
func ask(checker *exec.Cmd, terminal *os.File, output io.Writer) error {
	prompts := promptWatcher{terminal: int(terminal.Fd()), output: output}
	before, err := unix.IoctlGetTermios(prompts.terminal, unix.TCGETS)
	if err != nil {
		return err
	}
	echoing := *before
	echoing.Lflag |= unix.ECHO
	if err := unix.IoctlSetTermios(prompts.terminal, unix.TCSETS, &echoing); err != nil {
		return err
	}
	defer func() { _ = unix.IoctlSetTermios(prompts.terminal, unix.TCSETS, before) }()
	checker.Stdin, checker.Stdout, checker.Stderr = terminal, &prompts, &prompts
	if err := checker.Run(); err != nil {
		return fmt.Errorf("%s did not accept it (%w)", checker.Path, err)
	} else if !prompts.askedSecret {
		return ErrNotAsked
	}
	return nil
}

// promptWatcher passes on what su says, and notes whether su hid the typing meanwhile, as it does only to read a secret.
type promptWatcher struct {
	terminal    int
	output      io.Writer
	askedSecret bool
}

func (w *promptWatcher) Write(text []byte) (int, error) {
	// Some versions of PAM print the prompt just before they turn the echo off.
	for deadline := time.Now().Add(time.Second); !w.askedSecret && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		now, err := unix.IoctlGetTermios(w.terminal, unix.TCGETS)
		w.askedSecret = err == nil && now.Lflag&unix.ECHO == 0
	}
	return w.output.Write(text)
}
