package verbs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/agent/hook"
	"clawrun/internal/agent/launch"
	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/internal/format/keyboard"
	"clawrun/internal/policy/hint"
	"clawrun/profiles"
)

func (a *app) agentCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "agent [flags] PROGRAM [ARG...]", Short: "Start an agent inside the sandbox, with all that it does in history",
		Long: `Start an agent, or any program, inside the sandbox. It keeps its own login, settings and
transcripts. Each of its shell commands is an operation, and so are its other changes.
Exit status: the agent's; or 77 denied, 125 failure, 126 cannot execute, 127 not found.`,
		DisableFlagsInUseLine: true,
	}
	flags := verb.Flags()
	flags.SetInterspersed(false)
	named := flags.String("workspace", "", "the `DIR` that the agent may change (default: as for a command run here)")
	profile := flags.String("profile", "", "the `NAME` or file of what the agent and its commands may reach")
	as := flags.String("as", "", "the `NAME` of the agent that the program is (default: the program's name)")
	var argv []string
	verb.Args = func(_ *cobra.Command, args []string) error {
		if argv = args; len(args) == 0 || args[0] == "" {
			return misused(verb, "agent takes the program to start, such as claude")
		}
		return refuseEmpty(verb, "workspace", "profile", "as")
	}
	return a.outside(verb, func(daemon client.Client, _ api.Ref) error {
		here, err := shell.Surroundings(daemon)
		if err != nil {
			return err
		}
		request, err := shell.BaseRequest(daemon, here, *named, *profile)
		if err != nil {
			return err
		}
		request.Command.Argv = argv
		if err := launch.Identify(&request, *as); err != nil {
			return err
		}
		own, err := launch.Locate(request.Agent.Name, &request.Command)
		if err == nil && own != "" && cmp.Or(*named, os.Getenv("CLAWRUN_WORKSPACE")) == "" {
			request.Workspace, err = here.Named(own)
		}
		if err != nil {
			return err
		}
		start, err := launch.Prepare(&request)
		if err != nil {
			return err
		}
		// Only what is typed at this terminal can answer a hold. The agent's process could forge the answer to a permission prompt.
		if request.Asking = session.AskMessage; !client.IsTerminal(0) || !client.IsTerminal(1) || hook.IsOneShot(hook.Agent(request.Agent.Name), argv[1:]) {
			request.Asking = session.AskNobody
		}
		request.Run = cmp.Or(os.Getenv(api.RunVariable), request.Agent.Name+"-"+request.ID)
		if own, found := supervision(daemon); found {
			request.Request, request.Words, request.Agent.Supervised = own.Request, own.Words, true
		}
		if _, unsuitable := here.Find(); request.Workspace == "" {
			shell.Say("the agent can change no project, since " + here.Dir + " " + unsuitable + "; start it in one, or name a directory with --workspace")
		}
		shell.Say(start.Notes...)
		a.status, err = runAgent(daemon, start)
		return err
	})
}

// runAgent runs a whole agent on this process's streams, and returns its exit status.
func runAgent(daemon client.Client, start *launch.Start) (int, error) {
	// The agent has the screen, so problems wait for its end.
	var problems sync.Map
	keep := func(err error) {
		if err != nil {
			problems.Store(err.Error(), true)
		}
	}
	var keys keyboard.Reader
	daemon.Keys = func(typed []byte) {
		if input := start.Input(keys.Read(typed, time.Now())); input != nil {
			keep(daemon.Tell(input))
		}
	}
	reply, lastErrors, err := daemon.Run(*start.Request, func(reply api.Reply, raw bool) {
		if end := reply.TurnEnd; end != nil {
			go func() {
				keep(daemon.Tell(&api.Input{Agent: start.Request.ID, Turn: end.As.ID, Verdict: new(superviseTurn(*end))}))
			}()
		}
		if reply.Notice != nil {
			keep(client.Announce(reply.Notice))
		}
		for _, line := range reply.Notes {
			if shell.Say(line); raw && client.IsTerminal(2) {
				fmt.Fprint(os.Stderr, "\r")
			}
		}
	})
	for problem := range problems.Range {
		shell.Say(problem.(string))
	}
	if shell.Say(reply.Notes...); err != nil {
		return 0, err
	}
	if line := agentHint(start, reply.Ran, lastErrors); line != "" {
		shell.Say(line)
	}
	return reply.Ran.Code, nil
}

func agentHint(start *launch.Start, ran *api.Ran, lastErrors string) string {
	if ran.Obstacles == nil {
		return ""
	}
	request, file := start.Request, ran.Operation.Profile
	if !profiles.IsFile(file) {
		file = filepath.Join(request.Profiles, file+".toml")
	}
	return hint.Agent{Name: request.Agent.Name, Failed: ran.Code != 0, Unknown: start.Unknown, ProfileFile: file, Failure: hint.Failure{
		Obstacles: *ran.Obstacles, Errors: lastErrors, Dir: request.Command.Dir, Removed: ran.Operation.RemovedEnv, Profile: ran.Operation.Profile, SearchPath: os.Getenv("PATH"),
	}}.Line()
}
