package verbs

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/secret"
)

const exitInterrupted = 130

func (a *app) superviseCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "supervise --task TEXT [flags] -- AGENT-COMMAND", Short: "Run a headless agent to its end: retry dead attempts, and check the work",
		Long: `Run a headless agent as one run. An attempt that dies, with an empty or stock reply, a timeout
or an overload, is rolled back and started again. The work is then checked against a contract,
and the agent is sent back to what fails. A fix that breaks another check is rolled back.
The agent gets its task on stdin, in CLAWRUN_TASK, and in place of an argument {}.
Its final reply goes to stdout, and a summary to stderr.
Exit status: 0 done, and no check fails; 1 not done; 2 a faulty contract or bad usage;
125 failure; 130 interrupted.`,
	}
	var o api.Supervise
	flags := verb.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.Task, "task", "", "the `TEXT` of your request")
	flags.IntVar(&o.Retries, "retries", 2, "start a dead attempt again at most `N` times")
	flags.StringVar(&o.RetryWith, "retry-with", "", "the `COMMAND` for the retries, as a line for sh, such as one with a stronger model")
	flags.StringVar(&o.Contract, "contract", "", "the `FILE` of checks (default: the model at policy.reviewer_url writes them, if that is set)")
	flags.IntVar(&o.FixRounds, "fix-rounds", 2, "send the agent back to failed checks at most `N` times")
	flags.BoolVar(&o.CheckWork, "check-work", false, "give the agent one more turn, to check its own work")
	flags.DurationVar(&o.Timeout, "timeout", 0, "end each start of the agent after `D`, such as 20m (default: never)")
	flags.DurationVar(&o.Backoff, "backoff", time.Second, "wait `D` before the first retry, and twice as long each time, up to a minute")
	named := flags.String("workspace", "", "the `DIR` that the agent may change (default: as for a command run here)")
	profile := flags.String("profile", "", "the `NAME` or file of what the agent's commands may reach")
	verb.Args = func(_ *cobra.Command, args []string) error {
		switch o.Agent = args; {
		case strings.TrimSpace(o.Task) == "":
			return misused(verb, "supervise takes your request, with --task")
		case len(args) == 0:
			return misused(verb, "supervise takes the command that starts your agent, after --")
		case o.Retries < 0, o.FixRounds < 0, o.Timeout < 0, o.Backoff < 0:
			return misused(verb, "--retries, --fix-rounds, --timeout and --backoff cannot be negative")
		}
		return refuseEmpty(verb, "workspace", "profile", "contract", "retry-with")
	}
	return a.daemonSideVerb(a.withJSON(verb), func(daemon client.Client) (err error) {
		if o.Base, err = supervisedRun(daemon, o.Task, *named, *profile); err != nil {
			return api.Fail(api.Misused, "%v", err)
		}
		report, err := a.daemonSide.Supervise(daemon, o, shell.Say)
		switch {
		case report.Run == "":
			return err
		case err != nil:
			if a.status = shell.ExitFailed; report.Reason != err.Error() {
				report.Notes = append(report.Notes, err.Error())
			}
		case report.Result == api.RunInterrupted:
			a.status = exitInterrupted
		case report.Result != api.RunDone:
			a.status = exitUnmet
		}
		return a.printSupervision(report)
	})
}

// supervisedRun returns what all requests of a new supervised run have in common.
func supervisedRun(daemon client.Client, task, named, profile string) (base api.Run, err error) {
	here, err := shell.Surroundings(daemon)
	if err == nil {
		base, err = shell.BaseRequest(daemon, here, named, profile)
	}
	if _, unsuitable := here.Find(); err == nil && base.Workspace == "" {
		err = fmt.Errorf("%s %s; change to the project, or name it with --workspace", here.Dir, unsuitable)
	}
	if !safefs.Within(base.Command.Dir, base.Workspace) {
		base.Command.Dir = base.Workspace
	}
	rememberKeys(daemon.Home)
	task = secret.MaskKnown(task)
	base.Run, base.Request, base.Words, base.Asking = "supervise-"+base.ID, session.Request(task), session.Words(task, ""), session.AskNobody
	return base, err
}

// supervision returns the session that `clawrun supervise` has left for this process's run, if it has.
// Such a run has the user's words from there, since its agent's prompt may hold the supervisor's too.
func supervision(daemon client.Client) (own session.Session, found bool) {
	if run := os.Getenv(api.RunVariable); run != "" {
		own = session.Dir(daemon.Home.Sessions()).Load(session.OfRun(run))
	}
	return own, own.Supervised
}

func (a *app) printSupervision(report api.Supervision) error {
	if a.json {
		return a.printJSON(report)
	}
	fmt.Fprint(a.out, report.Reply)
	if report.Reply != "" && !strings.HasSuffix(report.Reply, "\n") && client.IsTerminal(1) {
		fmt.Fprintln(a.out)
	}
	err := a.out.Flush()
	fmt.Fprint(os.Stderr, summaryOf(report))
	return err
}

func summaryOf(r api.Supervision) string {
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "%-12s %s\n", label, display.Harmless(value)) }
	turn := func(label string, t api.Turn) {
		line(label, strings.TrimSuffix(strings.ReplaceAll(t.Outcome, "_", " ")+": "+t.Account(), ": "))
	}
	line("Result:", strings.TrimSuffix(strings.ReplaceAll(string(r.Result), "_", " ")+": "+r.Reason, ": "))
	for _, t := range r.Attempts {
		turn(fmt.Sprintf("Attempt %d:", t.Number), t)
	}
	if r.SelfCheck != nil {
		turn("Self-check:", *r.SelfCheck)
	}
	for _, t := range r.FixRounds {
		turn(fmt.Sprintf("Fix round %d:", t.Number), t)
	}
	line("Checks:", checksPassed(r.Checks))
	for _, check := range r.Checks {
		if check.Status != api.CheckPassed {
			line("", strings.TrimSuffix(fmt.Sprintf("%s %q: %s; %s", check.Status, check.Quote, shorten(check.Command), check.Review), "; "))
		}
	}
	var changed []string
	for _, change := range r.Changes {
		if (change.Change != "metadata" || change.Type != "directory") && !strings.HasPrefix(change.Path, ".git/") {
			changed = append(changed, change.Path)
		}
	}
	line("Changed:", strings.TrimSuffix(r.Summary.String()+": "+shorten(strings.Join(changed, ", ")), ": "))
	for _, op := range r.Held {
		line("Held:", fmt.Sprintf("%s %s: %s", op.ID, shorten(op.Command), cmp.Or(op.Reason, "it waits for your answer")))
	}
	if len(r.Unrecorded) > 0 {
		line("Unrecorded:", strings.Join(r.Unrecorded, ", "))
		line("", "these changed outside this run's history, so no undo restores them; put `clawrun agent` before the agent's command to record its own edits")
	}
	for _, what := range r.NotUndone {
		line("Not undone:", what)
	}
	for _, note := range r.Notes {
		line("Note:", note)
	}
	line("To undo:", r.Undo)
	return text.String()
}

func checksPassed(checks []api.CheckResult) string {
	if len(checks) == 0 {
		return "none were run"
	}
	passed := 0
	for _, check := range checks {
		if check.Status == api.CheckPassed {
			passed++
		}
	}
	return fmt.Sprintf("%d of %d passed", passed, len(checks))
}
