package inbox

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// These bound what the inbox loads.
const (
	mostHistory    = 200
	commandsBefore = 5
	mostPatchBytes = 1 << 20
)

// backend is what the model needs of the daemon.
type backend interface {
	list(tab) ([]api.Operation, error)
	details(api.Operation) details
	approve(approval) (api.Reply, error)
	approveOnTerminal(approval) tea.ExecCommand
	reject(id, reason string) (api.Reply, error)
	rollBack(id string, dryRun bool) (api.Reply, error)
}

// details is what the list does not say about an operation.
type details struct {
	before []api.Operation // The oldest comes first.
	patch  string
	cut    bool // The patch goes on.
	err    error
}

type approval struct {
	id     string
	always time.Duration
	merge  bool
}

// remote is the backend that asks the daemon.
type remote struct{ daemon client.Client }

// list returns holds oldest first, so that a new one moves no other row, and history newest first.
func (r remote) list(of tab) ([]api.Operation, error) {
	query := api.Log{Limit: mostHistory}
	if of == heldTab {
		query = api.Log{Limit: -1, Held: true}
	}
	reply, err := r.daemon.AskIfRunning(api.Request{Log: &query}, nil)
	if of == heldTab {
		slices.Reverse(reply.Operations)
	}
	return reply.Operations, err
}

var errEnough = errors.New("the rest of the patch is not shown")

func (r remote) details(op api.Operation) details {
	earlier, err := r.daemon.Ask(api.Request{Log: &api.Log{Limit: commandsBefore, All: true, Before: op.ID}}, nil)
	slices.Reverse(earlier.Operations)
	if err != nil || !hasChanges(op) {
		return details{before: earlier.Operations, err: err}
	}
	var patch []byte
	_, err = r.daemon.Ask(api.Request{Diff: &api.Diff{Ref: api.Ref{Prefix: op.ID}, Home: shell.Home()}}, func(part api.Reply) error {
		if patch = append(patch, part.Output...); len(patch) > mostPatchBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		wholeLines := patch[:bytes.LastIndexByte(patch[:mostPatchBytes], '\n')+1]
		return details{before: earlier.Operations, patch: string(wholeLines), cut: true}
	}
	return details{before: earlier.Operations, patch: string(patch), err: err}
}

func (r remote) approve(a approval) (api.Reply, error) {
	return r.daemon.Ask(api.Request{Approve: &api.Approve{
		Ref: api.Ref{Prefix: a.id}, Route: api.ByInbox, Always: a.always, Merge: a.merge,
		Profiles: r.daemon.Home.Profiles(), Home: shell.Home(), SearchPath: os.Getenv("PATH"),
	}}, nil)
}

func (r remote) reject(id, reason string) (api.Reply, error) {
	return r.daemon.Ask(api.Request{Reject: &api.Reject{Ref: api.Ref{Prefix: id}, Route: api.ByInbox, Reason: reason}}, nil)
}

func (r remote) rollBack(id string, dryRun bool) (api.Reply, error) {
	request := api.Rollback{ID: api.NewID(), Select: api.ByID, Args: []string{id}, DryRun: dryRun, List: dryRun, Profiles: r.daemon.Home.Profiles()}
	request.Dir, _ = syscall.Getwd() // An operation may have removed the current directory.
	if os.Getenv("CLAWRUN_PROFILE") != "" {
		request.Profile = shell.ChosenProfile("")
	}
	return r.daemon.Ask(api.Request{Rollback: &request}, nil)
}

func (remote) approveOnTerminal(a approval) tea.ExecCommand {
	args := []string{"approve", a.id, "--from-inbox"}
	if a.always > 0 {
		args = append(args, "--always="+a.always.String())
	}
	if a.merge {
		args = append(args, "--merge")
	}
	return &verb{args: args}
}

// verb runs one of clawrun's verbs on the terminal, and leaves its output there until the user has read it.
type verb struct {
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer
}

func (v *verb) SetStdin(r io.Reader)  { v.stdin = r }
func (v *verb) SetStdout(w io.Writer) { v.stdout = w }
func (v *verb) SetStderr(w io.Writer) { v.stderr = w }

func (v *verb) Run() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.Command(filepath.Join(filepath.Dir(self), "clawrun"), v.args...)
	command.Stdin, command.Stdout, command.Stderr = v.stdin, v.stdout, v.stderr
	err = command.Run()
	fmt.Fprint(v.stdout, "\nPress Enter to return to the inbox. ")
	_, _ = bufio.NewReader(v.stdin).ReadString('\n') // The end of input returns too.
	return err
}
