package verbs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
	"clawrun/internal/config/workspace"
	"clawrun/internal/policy/chat"
	"clawrun/internal/policy/secret"
)

// hookPatience is less than the minute after which Gemini CLI gives up on a hook, and runs the tool unchecked.
const hookPatience = 50 * time.Second

func (a *app) hookCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "hook AGENT", Short: "Answer an agent's hook, from its JSON on stdin",
		Long: `Answer an agent's hook, from its JSON on stdin: begin a run at each request, and
check and record each edit. ` + "`clawrun setup`" + ` has the agent call this.
Inside ` + "`clawrun agent`" + ` it checks nothing, and names the agent's changes.
Either way, an edit in home outside the workspace is held for approval, and the profile's
[supervisor] acts at the end of a turn.
Exit status: 0 go on; 2 the tool call is refused or held, or could not be recorded; 125, or for Gemini CLI 1,
a failure at a prompt or at the end of a turn, which the agent goes past.`,
	}
	for _, agent := range hook.Agents {
		verb.ValidArgs = append(verb.ValidArgs, string(agent))
	}
	verb.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || !slices.Contains(verb.ValidArgs, args[0]) {
			return misused(verb, "hook takes one of %s; aider has no hooks", strings.Join(verb.ValidArgs, ", "))
		}
		event, err := hook.Read(hook.Agent(args[0]), os.Stdin)
		if shell.InsideAgent() {
			a.reportHook(event, err)
			return nil
		}
		var reply []byte
		if err == nil {
			reply, err = event.Answer(hookPatience, func() (hook.Decision, error) { return a.answerHook(event) })
		}
		if err == nil && reply == nil {
			reply = remarkOnUnread(event)
		}
		if err == nil {
			reply, err = a.withSupervisor(event, reply)
		}
		if err != nil {
			a.status = event.FailureStatus()
			shell.Say(err.Error())
			shell.Announce(api.AsFailure(err).Notice)
		} else if reply != nil {
			fmt.Fprintf(a.out, "%s\n", reply)
		}
		return nil
	}
	return verb
}

// hooked is the hook event that is being answered, with the agent's session.
type hooked struct {
	*app
	hook.Event
	daemon   client.Client
	sessions session.Dir
	session  session.Session
}

func (a *app) answerHook(event hook.Event) (none hook.Decision, err error) {
	if shell.InsideSandbox() && agentIsInside() {
		return none, nil // Everything that the agent does belongs to the running operation.
	} else if shell.InsideSandbox() {
		return none, fmt.Errorf("the agent runs its hooks through clawrun too, where they cannot record its edits; "+
			"unset CLAUDE_CODE_SHELL_PREFIX, or take clawrun's bash off its PATH, and run `clawrun setup %s`", event.Agent)
	}
	h := &hooked{app: a, Event: event}
	if !filepath.IsAbs(h.Dir) {
		if h.Dir, err = os.Getwd(); err != nil {
			return none, fmt.Errorf("the agent's directory is gone (%w); start it again in one that exists", err)
		}
	}
	moment := h.Moment()
	// The environment is checked only before new work, since an edit that has begun must still be ended.
	if moment == hook.Prompt || moment == hook.BeforeTool {
		if err = h.CheckEnvironment(); err != nil {
			return none, err
		}
	}
	if h.daemon, err = client.New(); err != nil {
		return none, err
	}
	h.sessions = session.Dir(h.daemon.Home.Sessions())
	h.session = h.sessions.Load(h.Session)
	if h.Prompt != "" || h.Said() != "" {
		rememberKeys(h.daemon.Home)
	}
	switch {
	case moment == hook.Prompt && h.IsUsers():
		return h.prompt()
	case moment == hook.Prompt:
		h.sessions.Forget(session.OfTold(h.session.Run)) // The agent's last words will be about something else.
	case moment == hook.BeforeTool && h.session.Run == "":
		err = h.beginRun()
	}
	_ = h.sessions.AddMessage(h.session.Run, h.session.Run, session.FromAgent, secret.Mask(h.Said())) // The turn must still be ended if this fails.
	if err == nil {
		err = h.tellOfTool()
	}
	switch {
	case err != nil:
		return none, err
	case moment == hook.TurnOver:
		return none, h.daemon.AbandonEdits(h.Session)
	case moment == hook.DirectoryAdded:
		return none, h.addDirectory()
	case h.Use() == hook.Shell && (moment == hook.AfterTool || moment == hook.ToolFailed), h.Use() == hook.OwnMCP && moment == hook.AfterTool:
		return none, h.tellOfCommand()
	case moment == hook.BeforeTool:
		return h.beforeTool()
	case h.Use() == hook.Edits && moment == hook.AfterTool:
		return none, h.tellOfFiles(api.EditDone, h.Files())
	case h.Use() == hook.Edits && moment == hook.ToolFailed:
		return none, h.tellOfFiles(api.EditFailed, h.Files())
	default:
		return none, nil
	}
}

// agentIsInside reports whether the agent itself runs in the sandbox, by looking for an ancestor there that is not a shell.
func agentIsInside() bool {
	for pid := os.Getppid(); pid > 1; {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		name, rest, _ := strings.Cut(string(stat), ") ")
		if _, name, _ = strings.Cut(name, "("); !slices.Contains([]string{"bash", "sh", "dash", "clawrun-init"}, name) {
			return true
		}
		if _, err := fmt.Sscanf(rest, "%s %d", new(string), &pid); err != nil {
			break
		}
	}
	return false
}

// beginRun starts a new run. It keeps the session's workspace, since most agents' directories change with each cd.
func (h *hooked) beginRun() error {
	here := shell.SurroundingsAt(h.daemon, cmp.Or(h.StartDir, h.Dir))
	// OpenClaw and opencode report a fixed directory, so their workspace is chosen anew. So is that of a session that had none and is resumed in a project.
	if h.Agent != hook.OpenClaw && h.Agent != hook.OpenCode && (h.session.Workspace != workspace.None || h.StartDir == "") {
		here.Pinned = h.session.Workspace
	}
	found, _ := here.Find()
	words := secret.MaskKnown(chat.Words(h.Prompt, h.Message(), cmp.Or(h.session.Words, h.session.Request)))
	before, from := h.session.Run, session.FromUnknown
	if h.IsUsers() && h.Subagent == "" {
		from = session.FromUser
	}
	h.session = session.Session{
		Run: cmp.Or(os.Getenv(api.RunVariable), h.Run(), string(h.Agent)+"-"+api.NewID()), Earlier: h.session.Runs(),
		Request: session.Request(secret.MaskKnown(h.Prompt)), Workspace: cmp.Or(found, workspace.None), Memory: h.Memory(),
		Turn: h.Run(), Asking: h.Asking(), Began: time.Now(),
	}
	if words != h.session.Request {
		h.session.Words = words
	}
	if own, found := supervision(h.daemon); found {
		h.session.Request, h.session.Words, h.session.Workspace, h.session.Asking = own.Request, own.Words, own.Workspace, own.Asking
		h.session.Supervised, from = true, session.FromUnknown
	}
	h.sessions.Prune(session.Kept)
	if err := h.takeDirectories(); err != nil {
		return err
	}
	if err := cmp.Or(h.sessions.Save(h.Session, h.session), h.sessions.AddMessage(before, h.session.Run, from, secret.Mask(h.Prompt))); err != nil {
		return h.daemon.Home.Unwritable(err)
	}
	return nil
}

// tellOfTool reports a tool call to the daemon, which counts it for the budget, and keeps its output to see whether a later command came from there.
func (h *hooked) tellOfTool() (err error) {
	tool := api.Tool{Name: h.Tool}
	if h.Moment() == hook.AfterTool && h.Use() != hook.Edits {
		tool.Output = h.Output()
	}
	if h.session.Run == "" || tool.Output == "" && (h.Moment() != hook.BeforeTool || h.Use() == hook.Shell || h.Use() == hook.OwnMCP) {
		return nil
	}
	tool.Input = session.Key(h.Call())
	if tool.As, err = h.request(); err == nil {
		_, err = h.ask(h.daemon, api.Request{Tool: &tool})
	}
	return err
}
