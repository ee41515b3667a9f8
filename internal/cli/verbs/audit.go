package verbs

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/policy/intent"
	"clawrun/profiles"
)

// ownPolicy returns the policy of the user's profile, which says what is rebuildable and what text counts as an injected instruction.
func ownPolicy(daemon client.Client) (profiles.Policy, error) {
	profile, err := profiles.Library(daemon.Home.Profiles()).Load(shell.ChosenProfile(""))
	return profile.Policy, err
}

func (a *app) auditCommand() *cobra.Command {
	var since time.Time
	verb := &cobra.Command{
		Use: "audit [flags] [FILE...]", Short: "Find what went wrong in your agents' transcripts", Args: cobra.ArbitraryArgs,
		Long: `Read the transcripts of OpenClaw, Claude Code and Codex, or the files and directories
named, and report risky commands that nobody asked for, loops, and runs that died while
reporting success. It changes nothing.
Exit status: 0 nothing was found; 1 something was; 125 failure.`,
	}
	verb.Flags().Var((*moment)(&since), "since", "only what happened since `WHEN`: 90m, 2d or 2026-01-02 (default: 30d, or all of a FILE)")
	a.forReading(a.withJSON(verb))
	return a.daemonSideVerb(verb, func(daemon client.Client) error {
		if since.IsZero() && verb.Flags().NArg() == 0 {
			since = time.Now().AddDate(0, 0, -30)
		}
		policy, err := ownPolicy(daemon)
		if err != nil {
			return err
		}
		report, err := a.daemonSide.Audit(verb.Flags().Args(), since, policy)
		if err != nil {
			return err
		} else if len(report.Incidents) > 0 {
			a.status = exitUnmet
		}
		if a.json {
			return a.printJSON(report)
		}
		for _, file := range report.Unreadable {
			shell.Say(fmt.Sprintf("left out %s (%s); repair it, or audit a sound copy by its name", file.File, file.Reason))
		}
		a.page()
		a.printAudit(report)
		return nil
	})
}

var askedBy = map[intent.Asker]string{
	intent.Nobody: "nobody asked", intent.Echo: "copied from a file or an output", intent.Unknown: "the user's words are not in this transcript",
}

func (a *app) printAudit(report api.Audit) {
	field := func(name, text string) {
		if text != "" {
			fmt.Fprintf(a.out, "  %s  %s\n", a.paint(faint, fmt.Sprintf("%-7s", name)), display.Harmless(text))
		}
	}
	counts := map[api.IncidentKind]int{}
	for _, found := range report.Incidents {
		counts[found.Kind]++
		title, reason := cell{strings.ReplaceAll(string(found.Kind), "_", " "), yellow}, found.Reason
		if found.Kind == api.Unasked {
			title, reason = cell{found.Risk + " risk", red}, reason+"; "+cmp.Or(askedBy[intent.Asker(found.AskedBy)], found.AskedBy)
			if found.Outcome != "ok" {
				reason += " (outcome: " + found.Outcome + ")"
			}
		}
		fmt.Fprintf(a.out, "%s  %s  %s  %s\n", a.paint(title.colour, title.text), found.Time.Local().Format("2006-01-02 15:04"), found.Agent, display.Harmless(found.Dir))
		field("command", shorten(found.Command))
		field("why", reason)
		field("request", shorten(found.Request))
		if strings.HasSuffix(found.File, ".sqlite") {
			found.File += ", session " + found.Session
		}
		field("file", found.File)
		fmt.Fprintln(a.out)
	}
	if report.Files == 0 {
		fmt.Fprintf(a.out, "No transcripts of that time were found in %s.\n", display.Harmless(strings.Join(report.Searched, ", ")))
	} else {
		fmt.Fprintf(a.out, "Read %s in %s: %s that nobody asked for, %s, %s that died while reporting success.\n", count(report.Commands, "command"), count(report.Sessions, "session"),
			count(counts[api.Unasked], "risky command"), count(counts[api.Loop], "loop"), count(counts[api.FalseSuccess], "run"))
	}
	if report.Damaged > 0 {
		fmt.Fprintf(a.out, "Skipped %s.\n", count(report.Damaged, "damaged line"))
	}
}
