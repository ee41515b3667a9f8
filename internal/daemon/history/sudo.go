package history

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/secret"
	"clawrun/internal/policy/sudo"
	"clawrun/snapshot"
)

// checkSudo refuses to approve a line with sudo, unless the user has confirmed it on a terminal and it would still run what was held.
func (a asker) checkSudo(op snapshot.Operation, request *api.Approve) error {
	if op.Sudo == nil {
		return nil
	}
	unconfirmed := api.Fail(api.Denied, "%[1]s stays held: it runs sudo, which is unconfined and cannot be undone; run `clawrun approve %[1]s` in a terminal", op.ID)
	unconfirmed.NeedsTerminal = true
	switch {
	case request.Always > 0:
		return api.Fail(api.Denied, "%s stays held: it runs sudo, and that is never remembered; leave --always out", op.ID)
	case !request.Route.HasTerminal():
		return unconfirmed
	}
	plan, err := a.planSudo(op, request.SearchPath)
	if err != nil {
		return api.Fail(api.Denied, "%[1]s stays held, and nothing has run: %[2]v, or run `clawrun reject %[1]s`", op.ID, err)
	} else if request.Confirmed == nil || request.Confirmed.ID != op.ID || request.Confirmed.SearchPath != plan.SearchPath {
		unconfirmed.Sudo = plan
		return unconfirmed
	}
	return nil
}

func (a asker) planSudo(op snapshot.Operation, searchPath string) (*api.SudoPlan, error) {
	held := op.Sudo
	line, err := sudo.Read(held.Line)
	if err != nil {
		return nil, err
	}
	programs, err := sudo.FindPrograms(line, searchPath, slices.Concat(held.Writable, a.writtenRoots()))
	if err != nil {
		return nil, err
	}
	changed := held.Dir
	if safefs.Resolve(held.Dir, safefs.FileType).Path == held.Dir && safefs.FileType(held.Dir) == unix.S_IFDIR {
		if changed, err = sudo.Changed(held.Inputs, held.Writable); err != nil {
			return nil, err
		}
	}
	if changed != "" {
		return nil, fmt.Errorf("%s has changed since the line was held; have the agent ask again", display.Word(changed))
	}
	return &api.SudoPlan{
		ID: op.ID, Line: held.Line, Dir: held.Dir, Others: line.Others, ReadsMore: line.ReadsMore,
		Variables: sudo.Variables, SearchPath: programs.SearchPath, Shell: programs.Shell, Sudo: programs.Sudo,
	}, nil
}

// writtenRoots returns the workspaces in which commands have changed something, or still may.
func (a asker) writtenRoots() (roots []string) {
	for _, running := range a.Commands.Running() {
		roots = append(roots, running.Plan.Sandbox.Files.Roots...)
	}
	for op := range a.Store.Notable() {
		if op.Workspace != "" && !slices.Contains(roots, op.Workspace) {
			roots = append(roots, op.Workspace)
		}
	}
	return roots
}

// startSudo ends the hold before the client runs the line, so that not even a crash can make it run twice.
func (a asker) startSudo(op snapshot.Operation, answer snapshot.Answer) (api.Reply, error) {
	started, err := a.Store.Answered(op.ID, answer, "it was approved to run outside the sandbox; it is still running, or its outcome was lost")
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	return api.Reply{Operations: []api.Operation{report.Operation(started)}}, nil
}

func (a asker) endSudo(ended *api.SudoEnded) (api.Reply, error) {
	// A client that waits takes this turn too, and so finds the note that it makes needless.
	shared, _ := a.answering.LoadOrStore(ended.ID, new(sync.Mutex))
	turn := shared.(*sync.Mutex)
	turn.Lock()
	defer turn.Unlock()
	defer a.answering.Delete(ended.ID)
	output, cut := string(ended.Output), ended.Cut
	if over := len(output) - api.MostSudoOutput; over > 0 {
		output, cut = output[over:], true
	}
	if cut {
		// The first line has lost its start, by which a secret in it would be known, and so may a private key.
		_, output, _ = strings.Cut(output, "\n")
		if before, after, found := strings.Cut(output, "PRIVATE KEY-----"); found && !strings.Contains(before, "-----BEGIN") {
			output = after
		}
		output = "[earlier output was left out]\n" + output
	}
	op, err := a.Store.EndSudo(ended.ID, ended.Code, secret.Mask(strings.ToValidUTF8(output, "\uFFFD")), "the user ran it outside the sandbox")
	if err != nil {
		return api.Reply{}, fmt.Errorf("%s has run, but its outcome was not recorded (%w); tell the agent how it ended", ended.ID, err)
	}
	reply := api.Reply{Operations: []api.Operation{report.Operation(op)}}
	if err := a.Commands.TellOfSudo(op); err != nil {
		reply.Notes = []string{fmt.Sprintf("the outcome is recorded, but the agent gets it only if it waits (%v); tell it yourself", err)}
	}
	return reply, nil
}

// sudoRuns reports whether the client that approved a line is still there to record its end.
func (a asker) sudoRuns(op snapshot.Operation) bool {
	if !ranSudo(op) || op.ExitCode != nil {
		return false
	}
	file, err := os.Open(a.Layers.Home.SudoLock(op.ID))
	if err == nil {
		defer func() { _ = file.Close() }()
		if unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil {
			return true
		}
	}
	// If it has ended just now, the change in history brings the caller back.
	now, _ := a.Store.Find(op.ID)
	return now.ExitCode != nil
}

// awaitSudo is like await, but also returns after a moment, since a client that dies changes nothing in history.
func (a asker) awaitSudo(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-changed:
	case <-time.After(time.Second):
	}
	return a.send(api.Reply{}) == nil
}

func ranSudo(op snapshot.Operation) bool {
	return op.Sudo != nil && op.State == snapshot.StateCommitted
}

const sudoIsFinal = "ran with sudo outside the sandbox, and cannot be undone"
