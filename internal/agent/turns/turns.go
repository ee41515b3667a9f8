// Package turns supervises an interactive agent from its end-of-turn hook. Each end of a turn is a process
// of its own, so what it must remember is kept in the state directory, which no command can reach.
package turns

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"clawrun/internal/agent/contract"
	"clawrun/internal/api"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
)

// progress is how far the supervision of one request has come.
type progress struct {
	// Asked is the turn that is under way, or "" once the agent has been let go.
	Asked api.StepKind `json:"asked"`
	// Since is when that turn began.
	Since       time.Time          `json:"since"`
	Attempts    int                `json:"attempts"`
	Rounds      int                `json:"rounds"`
	SelfChecked bool               `json:"self_checked"`
	Contract    *contract.Contract `json:"contract,omitempty"`
	// Results are those of the last checks whose round was kept.
	Results []api.CheckResult `json:"results,omitempty"`
}

// turn is the end of a turn that is being supervised.
type turn struct {
	api.TurnEnd
	progress
	daemon  client.Client
	profile profiles.Profile
	// operations are those of the turn, and report has what the user will be told.
	operations []api.Operation
	report     []string
	// spent says which budget is used up, if any, and job is one that the turn has left running.
	spent, job string
}

// RunHelper does not return in the process that a hook, or `clawrun agent`, starts at the end of a turn.
func RunHelper() {
	if os.Args[0] != api.TurnHelper {
		return
	}
	var t turn
	err := json.NewDecoder(os.Stdin).Decode(&t.TurnEnd)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(t.verdict())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// verdict lets the turn end after any failure, and says so.
func (t *turn) verdict() api.TurnVerdict {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	sendBack, err := t.supervise(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.tell("the supervisor stopped, since the agent waits only %v for its hook; use quicker checks, or `clawrun supervise`", t.Patience)
	} else if err != nil {
		t.tell("the supervisor stopped: %v", err)
	}
	return api.TurnVerdict{SendBack: sendBack, Report: secret.Mask(strings.Join(t.report, "; "))}
}

func (t *turn) supervise(ctx context.Context) (sendBack string, err error) {
	if t.daemon, err = client.New(); err != nil {
		return "", err
	}
	t.daemon.Quiet, t.As.Command.Env = true, os.Environ()
	if t.As.Workspace != "" {
		t.As.Command.Dir = t.As.Workspace // The agent chooses its own directory.
	}
	if t.profile, err = profiles.Library(t.As.Profiles).Load(t.As.Profile); err == nil && t.As.Workspace != "" {
		t.profile, err = t.profile.Tighten(filepath.Join(t.As.Workspace, profiles.WorkspaceFile))
	}
	if t.profile, err = ceiling.Over(t.profile, err); err != nil || !t.profile.Supervisor.Enabled {
		return "", err
	}
	t.progress = progress{Asked: api.StepAttempt, Since: t.Began}
	if saved := t.sessions().Load(t.name()).Supervision; saved != nil {
		if err := json.Unmarshal(saved, &t.progress); err != nil {
			return "", fmt.Errorf("its counts for this request are damaged (%w); the next request starts anew", err)
		}
	}
	// If this process is cut short, the request's supervision is over, and nothing is done twice.
	ended := t.Asked
	t.Asked = ""
	if err := t.save(); err != nil {
		return "", err
	}
	if sendBack, err = t.decide(ctx, ended); err != nil {
		return "", err
	}
	t.Since = time.Now()
	if err := t.save(); err != nil {
		return "", err // A turn that was not counted could be asked for without end.
	}
	return sendBack, nil
}

func (t *turn) sessions() session.Dir { return session.Dir(t.daemon.Home.Sessions()) }

func (t *turn) name() string { return session.OfSupervision(t.As.Run, t.Began) }

func (t *turn) save() error {
	text, err := json.Marshal(t.progress)
	if err == nil {
		err = t.sessions().Save(t.name(), session.Session{Supervision: text})
	}
	if err != nil {
		return t.daemon.Home.Unwritable(err)
	}
	return nil
}

func (t *turn) tell(format string, args ...any) {
	t.report = append(t.report, fmt.Sprintf(format, args...))
}

func (t *turn) note(step api.Step) error {
	_, err := t.daemon.Ask(api.Request{NoteStep: &api.NoteStep{Step: step, Run: t.As.Run, Workspace: t.As.Workspace, Request: t.As.Request}}, nil)
	return err
}

// task returns the request in full. Words are those of an earlier one if the user is not known to have written this one.
func (t *turn) task() string {
	if strings.Contains(t.As.Words, t.As.Request) {
		return t.As.Words
	}
	return t.As.Request
}
