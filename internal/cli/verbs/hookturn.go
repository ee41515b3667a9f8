package verbs

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/profiles"
)

// withSupervisor returns a hook's output with what [supervisor] has to say.
func (a *app) withSupervisor(event hook.Event, output []byte) ([]byte, error) {
	ending := event.Ending()
	if ending == nil && (event.Agent != hook.OpenClaw || event.Moment() != hook.Prompt) || os.Getenv(api.SupervisedVariable) != "" {
		return output, nil
	}
	daemon, err := client.New()
	if err != nil || !supervisorIsOn(daemon.Home.Profiles()) || shell.InsideSandbox() {
		return output, err
	} else if ending == nil {
		return event.Supervised(output), nil
	}
	h := &hooked{app: a, Event: event, daemon: daemon, session: session.Dir(daemon.Home.Sessions()).Load(event.Session)}
	if h.session.Began.IsZero() {
		return output, nil // No hook saw the request.
	}
	as, err := h.request()
	if err != nil {
		return nil, err
	}
	return event.Verdict(superviseTurn(api.TurnEnd{Ending: *ending, As: as, Began: h.session.Began})), nil
}

func supervisorIsOn(library string) bool {
	name := shell.ChosenProfile("")
	// No built-in profile has a supervisor, and each extends the default one.
	if !profiles.IsFile(name) && safefs.FileType(library) == 0 {
		return false
	}
	profile, _ := profiles.Library(library).Load(name) // Each command reports a faulty profile.
	return profile.Supervisor.Enabled
}

// superviseTurn has clawrund decide, in a process of its own, since that takes libraries which the clients leave out.
func superviseTurn(end api.TurnEnd) (verdict api.TurnVerdict) {
	const grace = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), end.Patience+grace)
	defer cancel()
	end.As.Command.Env = nil // The helper has the same, and JSON would damage what is not UTF-8.
	input, err := json.Marshal(end)
	var self string
	if err == nil {
		self, err = os.Executable()
	}
	var output []byte
	if err == nil {
		runtime.LockOSThread() // The parent-death signal belongs to a thread.
		defer runtime.UnlockOSThread()
		helper := exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), "clawrund"))
		helper.Args, helper.Stdin, helper.SysProcAttr = []string{api.TurnHelper}, bytes.NewReader(input), &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
		helper.WaitDelay = time.Second
		output, err = helper.Output()
	}
	if err == nil {
		err = json.Unmarshal(output, &verdict)
	}
	if err != nil {
		return api.TurnVerdict{Report: fmt.Sprintf("this turn was not supervised, since clawrund failed (%v); `clawrun doctor` checks the installation", err)}
	}
	return verdict
}
