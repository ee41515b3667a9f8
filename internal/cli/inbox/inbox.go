// Package inbox is the terminal interface of `clawrun inbox`, in which the user answers holds and rolls operations back.
//
// It uses Bubble Tea without Lip Gloss, or Bubbles, which imports it. Lip Gloss probes the terminal and runs tmux
// when it is initialised, and the program that links this package is also every task's init and shims.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// Run shows the inbox until the user leaves it.
func Run(daemon client.Client) error {
	// This starts the daemon, so that a failure to do so is an ordinary error.
	if _, err := daemon.Ask(api.Request{Log: &api.Log{Held: true}}, nil); err != nil {
		return err
	}
	daemon.Quiet = true
	program := tea.NewProgram(newModel(remote{daemon}, shell.Home()), tea.WithColorProfile(colorprofile.Env(os.Environ())))
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go watch(ctx, daemon, program.Send)
	if _, err := program.Run(); err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return fmt.Errorf("cannot draw the inbox (%w); `clawrun log --held` lists the same operations", err)
	}
	return nil
}

// watch reports each change in history. It waits for a daemon that has ended, since starting one would undo `clawrun stop`.
func watch(ctx context.Context, daemon client.Client, send func(tea.Msg)) {
	for {
		connected := false
		_, err := daemon.AskIfRunning(api.Request{Watch: true}, func(reply api.Reply) error {
			if connected = true; reply.Changed {
				send(changed{})
			}
			return ctx.Err()
		})
		if err != nil && !connected {
			send(disconnected{err})
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}
