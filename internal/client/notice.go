package client

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
)

// Announce tells the user that an operation waits for them, and waits only a moment for that to fail. The client does
// this, since it has the user's desktop. Without a command in the profile or notify-send, it does nothing.
func Announce(notice *api.Notice) error {
	// No program that a command could have written may run outside.
	trusted := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		way := safefs.Resolve(dir, safefs.FileType)
		return !filepath.IsAbs(dir) || way.Through(notice.Untrusted) || safefs.WithinAny(way.Path, notice.Untrusted)
	})
	line := notice.Command
	if line == "" {
		line = `command -v notify-send && exec notify-send --app-name=clawrun -- "clawrun is waiting for you" "$CLAWRUN_MESSAGE"`
		notice.Text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`).Replace(notice.Text) // notify-send reads the text as markup.
	}
	notifier := exec.Command("/bin/sh", "-c", line)
	notifier.Dir, notifier.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	notifier.Env = append(os.Environ(), "PATH="+strings.Join(append(trusted, "/usr/bin"), ":"), "CLAWRUN_HELD="+notice.ID, "CLAWRUN_MESSAGE="+notice.Text, "CLAWRUN_WORKSPACE="+notice.Workspace)
	if err := notifier.Start(); err != nil {
		return fmt.Errorf("the user was not notified (%w); tell them", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- notifier.Wait() }()
	select {
	case err := <-ended:
		if err != nil && notice.Command != "" {
			return fmt.Errorf("policy.notify failed (%w), so the user was not notified; tell them, also of that", err)
		}
	case <-time.After(200 * time.Millisecond):
	}
	return nil
}
