package verbs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/statedir"
	"clawrun/profiles"
)

// DaemonSide implements the verbs whose libraries would slow every hook's start. Only the
// program clawrund links them, so it is executed for these verbs, as a client like any other.
type DaemonSide struct {
	Setup     func(client.Client, Setup) (done bool, err error)
	Doctor    func(daemon client.Client, workspace string) []api.Finding
	Report    func(daemon client.Client, workspace string) api.BugReport
	CheckTeam func(client.Client, api.CheckTeam) (api.TeamChecked, error)
	AppArmor  func() (string, error)
	MCP       func(daemon client.Client, version string, locate func(dir string) (api.Run, error), own func() (api.Run, error)) error
	Audit     func(files []string, since time.Time, policy profiles.Policy) (api.Audit, error)
	Timeline  func(daemon client.Client, of Timeline, page io.Writer) error
	Test      func(daemon client.Client, agent []string, keep bool) (api.InjectionTest, error)
	Supervise func(daemon client.Client, options api.Supervise, say func(...string)) (api.Supervision, error)
	Inbox     func(client.Client) error
	Verify    func(daemon client.Client, base api.Run, task, file string) (api.Verified, error)
	Sync      func(client.Client, api.Sync) (api.Synced, error)
	Fleet     func(daemon client.Client, url string) (Fleet, error)
	Schemas   func([]profiles.Rule) error
	Answer    func(home statedir.Dir, request api.RemoteAnswer, say func(...string)) ([]api.Statement, error)
	Spans     func(ctx context.Context, daemon client.Client, say func(...string)) (int, error)
}

// Setup holds the options of `clawrun setup`.
type Setup struct {
	Agent string
	// Roots are projects to record, free of symlinks.
	Roots               []string
	Remove, Yes, DryRun bool
	Service             bool
}

// daemonSideVerb completes a verb that the program clawrund serves. It works only outside the sandbox.
func (a *app) daemonSideVerb(verb *cobra.Command, run func(daemon client.Client) error) *cobra.Command {
	return a.outside(verb, func(daemon client.Client, _ api.Ref) error {
		if a.daemonSide != nil {
			return run(daemon)
		}
		return shell.ExecDaemonSide(os.Args[1:])
	})
}

func (a *app) setupCommand() *cobra.Command {
	var options Setup
	var named []string
	verb := &cobra.Command{
		Use: "setup AGENT", Short: "Set up an agent that an editor or a service starts",
		Long: `Make clawrun the shell of openclaw, claude, codex, gemini, opencode or aider, for when an
editor or a service starts it. It shows what it will change, asks, and ends by proving that
a command is confined. In a terminal, use "clawrun agent AGENT" instead: that needs no
set-up, and confines the agent's own tools too.
Exit status: 0 done; 1 you declined, or it was not proved; 125 failure.`,
	}
	for _, agent := range append(slices.Clone(hook.Agents), "aider") {
		verb.ValidArgs = append(verb.ValidArgs, string(agent))
	}
	verb.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || !slices.Contains(verb.ValidArgs, args[0]) {
			return misused(verb, "setup takes one of %s", strings.Join(verb.ValidArgs, ", "))
		} else if options.Agent = args[0]; options.Remove && len(named) > 0 {
			return misused(verb, "--remove takes back all of the agent's roots, so leave --root out")
		} else if options.Service && (options.Agent != string(hook.OpenClaw) || len(named) > 0) {
			return misused(verb, "--service is for openclaw alone, and takes its workspaces from its settings, not from --root")
		}
		return nil
	}
	flags := verb.Flags()
	flags.BoolVar(&options.Remove, "remove", false, "take the set-up back")
	flags.BoolVarP(&options.Yes, "yes", "y", false, "make the changes without asking, and grant nothing")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the changes, and make none")
	flags.BoolVar(&options.Service, "service", false, "only write the systemd drop-in that starts OpenClaw's gateway inside the sandbox")
	flags.StringArrayVar(&named, "root", nil, "record `DIR` as a project; can be repeated (default: this git checkout)")
	return a.daemonSideVerb(verb, func(daemon client.Client) error {
		here, _ := shell.Surroundings(daemon) // This verb also works where there is no project.
		if found, _ := here.Find(); len(named) == 0 && found != "" && safefs.FileType(found+"/.git") != 0 && !options.Remove && !options.Service {
			named = []string{found}
		}
		for _, name := range named {
			root, problem := here.Check(name)
			if name == "" || root == "/" || strings.Contains(root, "\n") {
				problem = "cannot be a project"
			}
			if options.Roots = append(options.Roots, root); problem != "" {
				return misused(verb, "the root %q %s", name, problem)
			}
		}
		done, err := a.daemonSide.Setup(daemon, options)
		if !done {
			a.status = exitUnmet
		}
		return err
	})
}

var verdictColours = map[api.Verdict]colour{api.Passed: green, api.Warned: yellow, api.Faulty: red, api.Absent: faint}

func (a *app) doctorCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "doctor", Short: "Check this machine and the agents' set-up, and print the fixes",
		Long: "Check this machine and the agents' set-up, and print the fixes.\nExit status: 0 no check failed; 1 one did.",
	}
	profile := verb.Flags().Bool("apparmor", false, "print the AppArmor profile that Ubuntu 24.04 needs, and check nothing")
	a.withJSON(verb).MarkFlagsMutuallyExclusive("apparmor", "json")
	return a.daemonSideVerb(verb, func(daemon client.Client) error {
		if *profile {
			text, err := a.daemonSide.AppArmor()
			fmt.Fprint(a.out, text)
			return err
		}
		findings := a.daemonSide.Doctor(daemon, workspaceIfAny(daemon))
		if slices.ContainsFunc(findings, func(f api.Finding) bool { return f.Verdict == api.Faulty }) {
			a.status = exitUnmet
		}
		if a.json {
			return a.printJSON(findings)
		}
		a.printFindings(findings, verdictColours)
		return nil
	})
}

// workspaceIfAny returns the workspace of the current directory, or "".
func workspaceIfAny(daemon client.Client) string {
	here, _ := shell.Surroundings(daemon)
	workspace, _, _ := shell.ChooseWorkspace(here, "")
	return workspace
}

func (a *app) printFindings(findings []api.Finding, colours map[api.Verdict]colour) {
	for _, f := range findings {
		if fmt.Fprintf(a.out, "%s  %-15s  %s\n", a.paint(colours[f.Verdict], fmt.Sprintf("%-7s", f.Verdict)), f.Check, display.Harmless(f.Detail)); f.Fix != "" {
			fmt.Fprintf(a.out, "%-24s  fix: %s\n", "", display.Harmless(f.Fix))
		}
	}
}

func (a *app) mcpCommand() *cobra.Command {
	verb := &cobra.Command{Use: "mcp", Short: "Serve commands, history and the browser to an agent, over MCP on stdin and stdout"}
	named := verb.Flags().String("workspace", "", "the `DIR` that commands may change (default: as for a command run here)")
	profile := verb.Flags().String("profile", "", "the `NAME` or file of what commands may reach")
	return a.daemonSideVerb(verb, func(daemon client.Client) error {
		start, err := shell.Surroundings(daemon)
		var own string
		if err = cmp.Or(refuseEmpty(verb, "workspace", "profile"), err); err == nil {
			own, _, err = shell.ChooseWorkspace(start, *named)
		}
		if err != nil {
			return err
		}
		return a.daemonSide.MCP(daemon, Version(), func(dir string) (api.Run, error) {
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(cmp.Or(own, start.Dir), dir)
			}
			here, workspace := shell.SurroundingsAt(daemon, dir), own
			if !safefs.Within(here.Dir, own) || own == "" {
				if workspace, _ = here.Find(); !slices.Contains(here.Roots, workspace) {
					return api.Run{}, fmt.Errorf("%s is in no workspace of this server's (%s); name a directory in one, or have the user start it with --workspace DIR",
						here.Dir, cmp.Or(strings.Trim(own+", "+strings.Join(here.Roots, ", "), ", "), "it has none"))
				}
			}
			if problem := here.Unwritable(here.Dir); problem != "" {
				return api.Run{}, fmt.Errorf("%s %s; name another directory", here.Dir, problem)
			}
			return shell.BaseRequest(daemon, here, workspace, *profile)
		}, func() (api.Run, error) { return browsingAs(daemon, own, *profile) })
	})
}
