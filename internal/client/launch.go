package client

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
)

// launch returns once a daemon listens, even one that another client started. It cannot just wait
// for its own launcher, since a suspended launcher of another client would keep the launch lock.
func (c Client) launch(clawrund, self string, waiting *statusLine) error {
	launched := make(chan error, 1)
	go func() { launched <- runLauncher(clawrund, self) }()
	for tick := time.Tick(time.Second); ; {
		select {
		case err := <-launched:
			return err
		case <-tick:
		}
		if daemon, err := c.dial(); err == nil {
			daemon.Close()
			return nil
		}
		waiting.show(api.Progress{Step: "waiting for clawrund, which first finishes any interrupted change"})
	}
}

func runLauncher(clawrund, self string) error {
	// The helper starts sooner. Without it, history can still be read, and a command's refusal names what is missing.
	launcher := exec.Command(filepath.Join(filepath.Dir(clawrund), api.HelperProgram), "launch", clawrund)
	if unix.Access(launcher.Path, unix.X_OK) != nil || unix.Access(clawrund, unix.X_OK) != nil {
		launcher = exec.Command(clawrund)
	}
	said, err := launcher.CombinedOutput()
	if cause, explained := strings.CutPrefix(strings.TrimSpace(string(said)), "clawrund: "); err != nil && explained {
		return errors.New(cause)
	} else if err != nil {
		return fmt.Errorf("cannot start the daemon (%w); clawrund must be beside %s, as `make install` leaves it", err, self)
	}
	return nil
}
