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

// Announce tells the user that an operation waits for them. The client does this, since it has the user's desktop.
// Without a command in the profile, a message bus or notify-send, it does nothing.
func Announce(notice *api.Notice) error {
	queued := QueuedNotice{*notice, os.Getenv("PATH")}
	if notice.Command == "" && SessionBus() != "" && queueNotice(queued) == nil {
		return nil
	}
	return queued.RunCommand()
}

// TrustedPath returns a PATH with no program that a command could have written, since none of those may run outside.
func (notice QueuedNotice) TrustedPath() string {
	trusted := slices.DeleteFunc(filepath.SplitList(notice.SearchPath), func(dir string) bool {
		way := safefs.Resolve(dir, safefs.FileType)
		return !filepath.IsAbs(dir) || way.DependsOn(notice.Untrusted)
	})
	return strings.Join(append(trusted, "/usr/bin"), ":")
}

// RunCommand starts the profile's command, or else notify-send, and waits only a moment for that to fail.
func (notice QueuedNotice) RunCommand() error {
	line := notice.Command
	if line == "" {
		line = `command -v notify-send && exec notify-send --app-name=clawrun -- "clawrun is waiting for you" "$CLAWRUN_MESSAGE"`
		notice.Text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`).Replace(notice.Text) // notify-send reads the text as markup.
	}
	notifier := exec.Command("/bin/sh", "-c", line)
	notifier.Dir, notifier.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	notifier.Env = append(os.Environ(), "PATH="+notice.TrustedPath(), "CLAWRUN_HELD="+notice.ID, "CLAWRUN_MESSAGE="+notice.Text, "CLAWRUN_WORKSPACE="+notice.Workspace)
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
