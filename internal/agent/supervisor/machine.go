package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"clawrun/internal/agent/contract"
	"clawrun/internal/agent/deadrun"
	"clawrun/internal/agent/headless"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/ipc"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/reviewer"
	"clawrun/profiles"
)

// machine has the effects of a real run.
type machine struct {
	api.Supervise
	daemon   client.Client
	say      func(...string)
	retry    []string
	contract contract.Contract
	model    *contract.Model
	notes    []string

	// first is the workspace before the first turn. last is it before the latest turn, and earlier has the run's operations then.
	first, last survey
	earlier     []api.Operation
	// restored has what this run's rollbacks have changed.
	restored paths
}

// Run supervises an agent, and tells of its progress through say. The report has no Run if the agent was never started.
func Run(daemon client.Client, options api.Supervise, say func(...string)) (api.Supervision, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A reader of stderr that has gone must not end the run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	m := &machine{Supervise: options, daemon: daemon, say: say, restored: paths{}}
	if err := m.prepare(); err != nil {
		return api.Supervision{}, err
	}
	// The daemon is started first, so that it inherits neither the agent's environment nor its guard. The connection keeps it.
	if _, err := Operations(daemon, m.Base.Run); err != nil {
		return api.Supervision{}, err
	} else if socket, err := ipc.Dial(daemon.Home.Socket()); err == nil {
		defer func() { _ = syscall.Close(socket) }()
	}
	l := loop{Supervise: options, effects: m, hasModel: m.model != nil}
	l.report = api.Supervision{
		Run: m.Base.Run, Workspace: m.Base.Workspace, Undo: display.CommandLine([]string{"rollback", "--run", m.Base.Run}),
		Attempts: []api.Turn{}, FixRounds: []api.Turn{}, Checks: []api.CheckResult{},
	}
	say(fmt.Sprintf("supervising the run %s; `%s` undoes it", l.report.Run, l.report.Undo))
	m.writeContract(ctx)
	l.hasChecks = len(m.contract.Checks) > 0
	err := l.run(ctx)
	return l.report, cmp.Or(err, m.summarize(&l.report))
}

// prepare finds the faults in the options, before anything has run.
func (m *machine) prepare() (err error) {
	m.Agent, err = headless.Find(m.Agent)
	if m.retry = m.Agent; err == nil && m.RetryWith != "" {
		m.retry, err = retryCommand(m.RetryWith)
	}
	if err != nil {
		return api.Fail(api.Misused, "%v", err)
	}
	profile, err := ceiling.Over(profiles.Library(m.Base.Profiles).Load(m.Base.Profile))
	if err != nil {
		return api.Fail(api.Misused, "%v", err)
	} else if profile.Policy.ReviewerURL != "" {
		m.model = &contract.Model{Policy: profile.Policy, Key: os.Getenv(reviewer.KeyVariable)}
	}
	if m.Contract != "" {
		m.contract, err = contract.Load(m.Contract, m.Task)
	}
	return err
}

// writeContract has the model write the checks, unless a file has given them.
func (m *machine) writeContract(ctx context.Context) {
	if m.Contract != "" || m.model == nil {
		return
	}
	written, err := m.model.Write(ctx, m.Task)
	for _, why := range written.Dropped {
		m.remark("dropped one of the model's checks: " + why)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		m.remark("the work is not checked: " + err.Error())
	case len(written.Checks) == 0:
		m.remark("the work is not checked, since the model wrote no usable check; give your own with --contract")
	default:
		m.contract = written
	}
}

func (m *machine) remark(note string) {
	if !slices.Contains(m.notes, note) {
		m.notes = append(m.notes, note)
	}
}

func (m *machine) turn(ctx context.Context, retry bool, added string) (p played, err error) {
	if err = m.beginTurn(added); err != nil {
		return p, err
	}
	start := headless.Start{Argv: m.Agent, Task: withAdded(m.Task, added), Dir: m.Base.Command.Dir, Workspace: m.Base.Workspace, Run: m.Base.Run}
	if retry {
		start.Argv = m.retry
	}
	end, cut, err := runAgent(ctx, start, m.Base.Profile, m.Timeout)
	if err != nil {
		return p, err
	} else if cut {
		m.remark(fmt.Sprintf("only the last %d MiB of a reply were kept", longestReply>>20))
	}
	p.reply, p.ExitCode = end.Reply, end.Code
	p.outcome, p.Detail = deadrun.Classify(end)
	if p.spent, err = m.endCommands(p.outcome == deadrun.Finished && ctx.Err() == nil); err == nil {
		p.ops, err = m.turnsOperations()
	}
	return p, err
}

// beginTurn leaves the user's words where the agent's commands and hooks find them, and notes how things stand.
func (m *machine) beginTurn(added string) (err error) {
	if m.first != nil {
		m.Base.Words = session.WithoutOverride(m.Base.Words)
	}
	own := session.Session{Run: m.Base.Run, Request: m.Base.Request, Words: m.Base.Words, Workspace: m.Base.Workspace, Asking: session.AskNobody, Supervised: true}
	if err := session.Dir(m.daemon.Home.Sessions()).Save(session.OfRun(own.Run), own); err != nil {
		return m.daemon.Home.Unwritable(err)
	}
	if added != "" { // Policy must take a command that was copied from a check's output for an echo.
		if _, err := m.daemon.Ask(api.Request{Tool: &api.Tool{Name: "supervise", Output: added, As: m.Base}}, nil); err != nil {
			return err
		}
	}
	if m.last = takeSurvey(m.Base.Workspace); m.first == nil {
		m.first = m.last
	}
	m.earlier, err = Operations(m.daemon, m.Base.Run)
	return err
}

// endCommands ends what the latest turn has left in the sandbox, and says which budget is spent, if any.
func (m *machine) endCommands(keepJobs bool) (spent string, err error) {
	request := api.EndRun{As: m.Base, KeepJobs: keepJobs}
	for _, op := range m.earlier {
		request.Keep = append(request.Keep, op.ID)
	}
	reply, err := m.daemon.Ask(api.Request{EndRun: &request}, nil)
	return strings.Join(reply.Notes, "; "), err
}

func (m *machine) turnsOperations() ([]api.Operation, error) {
	all, err := Operations(m.daemon, m.Base.Run)
	return ownOperations(all, m.earlier), err
}

func (m *machine) rollBack(p played) (undone api.RolledBack, unrecorded []string, err error) {
	if p.outcome == deadrun.Finished { // Its jobs have run until now.
		if _, err = m.endCommands(false); err == nil {
			p.ops, err = m.turnsOperations()
		}
		if what := Irreversible(p.ops); what != "" {
			err = errors.New("clawrun cannot undo " + what)
		}
	}
	if err == nil {
		undone, err = RollBack(m.daemon, m.Base, p.ops)
	}
	if err != nil {
		return undone, nil, err
	}
	now := takeSurvey(m.Base.Workspace)
	for _, name := range undone.Retimed { // The rollback chose their times.
		for _, before := range []survey{m.first, m.last} {
			if was, existed := before[name]; existed && was.modified == m.last[name].modified {
				was.modified = now[name].modified
				before[name] = was
			}
		}
	}
	m.restored.add(undone.Changes)
	return undone, now.differences(m.last, nil, paths{}.add(undone.Changes)), nil
}

func (m *machine) check(ctx context.Context) ([]api.CheckResult, error) {
	results, err := m.contract.Run(ctx, m.daemon, m.Base)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	return results, nil
}

func (m *machine) review(ctx context.Context, results []api.CheckResult, reply string) error {
	return m.model.Review(ctx, m.contract, results, deadrun.Reply(reply))
}

func (m *machine) pause(ctx context.Context, length time.Duration) {
	m.say(fmt.Sprint("starting again in ", length))
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

func (m *machine) note(step api.Step) {
	m.say(strings.TrimSuffix(fmt.Sprintf("%s: %s (%s)", step.Title(), step.Standing(), cmp.Or(step.Detail, step.Tally())), " ()"))
	note := api.NoteStep{Step: step, Run: m.Base.Run, Workspace: m.Base.Workspace, Request: m.Base.Request}
	if _, err := m.daemon.Ask(api.Request{NoteStep: &note}, nil); err != nil {
		m.remark("history lacks a step: " + err.Error())
	}
}

// summarize adds to a report what the run has left behind.
func (m *machine) summarize(report *api.Supervision) error {
	ops, err := Operations(m.daemon, m.Base.Run)
	var changes []api.Change
	if slices.ContainsFunc(ops, func(op api.Operation) bool { return op.Run == m.Base.Run }) {
		if report.Summary, changes, err = netChanges(m.daemon, m.Base); err != nil {
			m.remark("the undo is refused as things stand: " + err.Error())
			report.Summary, changes, err = recordedChanges(m.daemon, ops)
		}
	}
	if report.Unrecorded = []string{}; m.first != nil {
		report.Unrecorded = append(report.Unrecorded, takeSurvey(m.Base.Workspace).differences(m.first, paths{}.add(changes), m.restored)...)
	}
	report.Changes, report.NotUndone = append([]api.Change{}, changes...), append([]string{}, irreversibles(ops)...)
	report.Held = append([]api.Operation{}, slices.DeleteFunc(ops, func(op api.Operation) bool { return op.State != "held" })...)
	report.Notes = append(append([]string{}, m.notes...), report.Notes...)
	return err
}

func (m *machine) predates(name string) bool {
	_, existed := m.first[name]
	return existed
}
