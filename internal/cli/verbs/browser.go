package verbs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) browserCommand() *cobra.Command {
	group := &cobra.Command{
		Use: "browser", Short: "Manage the agent's own browser, and read pages with it",
		Long: `Manage the agent's own browser, which runs in a task of its own and is never yours.
Exit status: 0 done, also in part; 1 a tool was blocked; 75 it waits for approval; 77 denied; 125 failure.`,
	}
	group.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return misused(group, "browser has no verb %q", args[0])
		}
		return nil
	}
	group.RunE = func(*cobra.Command, []string) error { return group.Help() }
	for _, step := range []struct {
		verb  call.Verb
		short string
	}{
		{call.Open, "Start the managed browser, or use the one that runs"}, {call.Status, "Describe the managed browser"},
		{call.Close, "End the managed browser's task, and nothing else"}, {call.Restart, "Close the managed browser, and start it again"},
		{call.Clean, "Close the managed browser, and empty its profile; a rollback brings that back"},
	} {
		request := &call.Request{Verb: step.verb}
		verb := &cobra.Command{Use: string(step.verb), Short: step.short}
		if step.verb == call.Open || step.verb == call.Restart {
			verb.Flags().BoolVar(&request.Headless, "headless", false, "show no window, as when DISPLAY is not set")
			verb.Flags().Uint16Var(&request.Port, "port", 0, "the debugging port (default: the profile's browser.port)")
		}
		if step.verb == call.Open {
			verb.Use += " [URL]"
		}
		group.AddCommand(a.browserVerb(verb, request, func(answer call.Answer) error { return a.printState(step.verb, *answer.State) }))
	}
	group.AddCommand(append(a.browserTools(), a.serveCommand())...)
	return group
}

// browserVerb completes a verb, whose Use says whether it takes a URL or a query.
func (a *app) browserVerb(verb *cobra.Command, request *call.Request, show func(call.Answer) error) *cobra.Command {
	flags := verb.Flags()
	if request.Verb != call.FetchPage && request.Verb != call.SearchWeb {
		flags.StringVar(&request.Host, "host", "", "the machine that it runs on, as `USER@HOST[:PORT]` for your ssh")
	}
	workspace := flags.String("workspace", "", "the `DIR` whose grants and dev servers it has (default: as for a command)")
	profile := flags.String("profile", "", "the `NAME` or file of what it may reach")
	verb.Args = func(_ *cobra.Command, args []string) error {
		switch _, takes, _ := strings.Cut(verb.Use, " "); {
		case strings.HasPrefix(takes, "QUERY"):
			request.Query = strings.Join(args, " ")
		case len(args) > 1, len(args) == 1 && (takes == "" || args[0] == ""), len(args) == 0 && strings.HasPrefix(takes, "URL"):
			return misused(verb, "write it as `clawrun browser %s`", verb.Use)
		case len(args) == 1:
			request.URL = args[0]
		}
		if flags.Changed("port") && request.Port == 0 {
			return misused(verb, "--port cannot be 0")
		}
		return refuseEmpty(verb, "workspace", "profile", "host")
	}
	return a.verbAnywhere(verb, false, func(daemon client.Client, _ api.Ref) (err error) {
		browse := api.Browse{Call: *request, Asker: api.AScript}
		if client.IsTerminal(0) {
			browse.Asker = api.APerson
		}
		if !daemon.Inside {
			browse.As, err = browsingAs(daemon, *workspace, *profile)
		} else if *workspace+*profile != "" {
			err = misused(verb, "inside a command, the browser has that command's workspace and profile, so leave those flags out")
		}
		var answer call.Answer
		if err == nil {
			answer, err = daemon.Browse(browse)
		}
		if err != nil {
			return err
		} else if answer.State != nil {
			shell.Say(answer.State.Notes...)
		}
		return show(answer)
	})
}

func browsingAs(daemon client.Client, workspace, profile string) (api.Run, error) {
	here, _ := shell.Surroundings(daemon) // This verb also works where there is no project.
	own := shell.OwnSession(daemon, "", here)
	here.Pinned = own.Workspace
	as, err := shell.BaseRequest(daemon, here, workspace, profile)
	shell.ApplySession(&as, own)
	return as, err
}

func (a *app) printState(verb call.Verb, state call.State) error {
	if a.json {
		return a.printJSON(state)
	}
	line := func(format string, args ...any) { fmt.Fprintln(a.out, display.Harmless(fmt.Sprintf(format, args...))) }
	where := strings.TrimSuffix(" on "+state.Host, " on ")
	switch {
	case state.Closed != nil:
		line("Closed the managed browser%s, PID %d: %s", where, state.Closed.PID, state.Closed.Cmdline)
		line("It is gone.")
	case verb == call.Status && !state.Running:
		line("No managed browser is running%s.", where)
	case verb != call.Status && verb != call.Open:
		line("No managed browser was found%s, so nothing was closed.", where)
	}
	for _, own := range state.UserBrowsers {
		program, _, _ := strings.Cut(own.Cmdline, " ")
		if own.Running {
			line("Your own browser still runs: PID %d, %s", own.PID, program)
		} else {
			line("Your own browser has ended meanwhile, though clawrun sent it nothing: PID %d, %s", own.PID, program)
		}
	}
	if verb == call.Clean && state.Operation != "" {
		line("Emptied %s. To undo%s: rollback %s", state.ProfileDir, where, state.Operation)
	} else if verb == call.Clean {
		line("Its profile was empty already.")
	}
	if !state.Running {
		return nil
	}
	doing, window := "Opened the managed browser", "with a window"
	if state.Reused || verb == call.Status {
		doing = "The managed browser is open"
	}
	if state.Headless {
		window = "headless"
	}
	line("%s%s, %s, PID %d: %s", doing, where, window, state.PID, state.Cmdline)
	for _, field := range [][2]string{{"debugging", state.CDPURL}, {"tunnel", state.Tunnel}, {"profile", state.ProfileDir}, {"downloads", state.DownloadsDir}} {
		if field[1] != "" {
			line("%-10s %s", field[0], field[1])
		}
	}
	return nil
}

// serveCommand is what another machine's clawrun runs here, through ssh.
func (a *app) serveCommand() *cobra.Command {
	return a.outside(&cobra.Command{Use: "serve", Hidden: true}, func(daemon client.Client, _ api.Ref) error {
		var relay api.Relay
		var reply api.Relayed
		findDesktop()
		as, err := browsingAs(daemon, "", "")
		if err = cmp.Or(json.NewDecoder(os.Stdin).Decode(&relay), relay.Call.Check(), err); err == nil {
			reply.Answer, err = daemon.Browse(api.Browse{Call: relay.Call, As: as, Asker: api.AScript, Relay: &relay})
		}
		if err != nil {
			reply.Failure = api.AsFailure(err)
		} else if reply.Result != nil {
			reply.Image = reply.Result.Image
		}
		fmt.Fprintln(a.out) // This ends any unfinished line that the login shell has printed.
		return json.NewEncoder(a.out).Encode(reply)
	})
}

// findDesktop gets the display variables from the user's systemd, since a login through ssh does not have them.
func findDesktop() {
	if os.Getenv("DISPLAY") != "" {
		return
	}
	variables, _ := exec.Command("systemctl", "--user", "show-environment").Output() // On failure, the browser has no window.
	for line := range strings.Lines(string(variables)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); name == "DISPLAY" || name == "XAUTHORITY" {
			_ = os.Setenv(name, value)
		}
	}
}
