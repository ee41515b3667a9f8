package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/client"
	"clawrun/internal/hook"
	"clawrun/internal/safefs"
	"clawrun/internal/session"
	"clawrun/internal/shell"
	"clawrun/internal/wire"
)

// exitBlocked makes an agent refuse the tool call, and show stderr to its model.
const exitBlocked = 2

func (a *app) hookCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "hook AGENT", Short: "Answer an agent's hook, from its JSON on stdin",
		Long: `Answer an agent's hook, from its JSON on stdin: begin a run at each request, and
check and record each edit. ` + "`clawrun setup`" + ` has the agent call this.
Exit status: 0 go on; 2 the tool call is refused, or could not be recorded.`,
	}
	for _, agent := range hook.Agents {
		verb.ValidArgs = append(verb.ValidArgs, string(agent))
	}
	verb.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || !slices.Contains(verb.ValidArgs, args[0]) {
			return misused(verb, "hook takes one of %s; aider has no hooks", strings.Join(verb.ValidArgs, ", "))
		}
		event, err := hook.Read(hook.Agent(args[0]), os.Stdin)
		if err == nil {
			err = a.answerHook(event)
		}
		if err == nil {
			return nil
		}
		// Elsewhere, 2 would erase the user's prompt, or keep the agent from stopping.
		if a.status = exitBlocked; event.Moment() == hook.Prompt || event.Moment() == hook.TurnOver {
			a.status = shell.ExitFailed
		}
		shell.Say(err.Error())
		shell.Announce(wire.AsFailure(err).Notice)
		return nil
	}
	return verb
}

// hooked is one event, with its session.
type hooked struct {
	*app
	hook.Event
	daemon   client.Client
	sessions session.Dir
	session  session.Session
}

func (a *app) answerHook(event hook.Event) (err error) {
	if shell.InsideSandbox() && agentIsInside() {
		return nil // all that it does belongs to the running operation
	} else if shell.InsideSandbox() {
		return fmt.Errorf("the agent runs its hooks through clawrun too, where they cannot record its edits; "+
			"unset CLAUDE_CODE_SHELL_PREFIX, or take clawrun's bash off its PATH, and run `clawrun setup %s`", event.Agent)
	}
	h := &hooked{app: a, Event: event}
	if h.daemon, err = client.New(); err != nil {
		return err
	}
	if !filepath.IsAbs(h.Dir) {
		h.Dir, _ = os.Getwd() // without it, relative paths are refused
	}
	h.sessions = session.Dir(h.daemon.Home.Sessions())
	h.session = h.sessions.Load(h.Session)
	moment := h.Moment()
	if moment == hook.Prompt && h.IsUsers() || moment == hook.BeforeTool && h.session.Run == "" {
		err = h.beginRun()
	}
	if err == nil {
		err = h.tellOfTool()
	}
	switch {
	case err != nil:
		return err
	case moment == hook.Prompt && h.IsUsers(), moment == hook.TurnOver:
		return h.daemon.AbandonEdits(h.Session)
	case moment == hook.Prompt, moment == hook.Other:
		return nil
	case h.Use() == hook.Edits, h.Use() == hook.Reads && moment == hook.BeforeTool:
		return h.fileTool()
	case h.Use() == hook.Shell && moment == hook.BeforeTool:
		return h.shellTool()
	case h.Use() == hook.OwnMCP && moment == hook.BeforeTool:
		return h.sessions.Save(session.OfLine(h.Line()), h.session)
	default:
		return nil
	}
}

// agentIsInside looks for an ancestor in the sandbox that is no shell.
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

// beginRun keeps the session's workspace, since an agent's directory follows its commands.
func (h *hooked) beginRun() error {
	const longestRequest, kept = 2000, 30 * 24 * time.Hour
	here := shell.SurroundingsAt(h.daemon, h.Dir)
	if here.Pinned = h.session.Workspace; h.Agent == hook.OpenClaw || h.Agent == hook.OpenCode {
		here.Pinned = "" // theirs does not, and one session may be given another
	}
	workspace, _ := here.Find()
	words := h.Words(cmp.Or(h.session.Words, h.session.Request))
	h.session = session.Session{
		Run:     cmp.Or(os.Getenv(wire.RunVariable), h.Run(), string(h.Agent)+"-"+wire.NewID()),
		Request: strings.ToValidUTF8(h.Prompt[:min(len(h.Prompt), longestRequest)], ""), Workspace: workspace,
	}
	if words != h.session.Request {
		h.session.Words = words
	}
	h.sessions.Prune(kept)
	if err := h.sessions.Save(h.Session, h.session); err != nil {
		return h.daemon.Home.Unwritable(err)
	}
	return nil
}

// tellOfTool has the daemon count a call that is no command of its own, or keep an output, in which it may find an echo.
func (h *hooked) tellOfTool() (err error) {
	tool := wire.Tool{Name: h.Tool}
	if h.Moment() == hook.AfterTool && h.Use() != hook.Edits {
		tool.Output = h.Output()
	}
	if h.session.Run == "" || tool.Output == "" && (h.Moment() != hook.BeforeTool || h.Use() == hook.Shell || h.Use() == hook.OwnMCP) {
		return nil
	}
	here := shell.SurroundingsAt(h.daemon, h.Dir)
	here.Pinned, tool.Input = h.session.Workspace, session.Key(h.Call())
	if tool.As, err = shell.StandIn(h.daemon, here, "", ""); err == nil {
		shell.ApplySession(&tool.As, h.session)
		_, err = h.ask(h.daemon, wire.Request{Tool: &tool})
	}
	return err
}

func (h *hooked) shellTool() error {
	const remembered = 8
	if h.InBackground() {
		h.session.Background = slices.Insert(h.session.Background[:min(len(h.session.Background), remembered-1)], 0, session.Key(strings.TrimSpace(h.Line())))
		if err := h.sessions.Save(h.Session, h.session); err != nil {
			return h.daemon.Home.Unwritable(err)
		}
	}
	// Agents fall back to the user's own shell without a word.
	switch {
	case h.Shell != nil && !shell.IsSelf(*h.Shell):
		return fmt.Errorf("the command did not run, since the agent's shell is no longer clawrun; the user can run `clawrun setup %s`, and restart it", h.Agent)
	case h.Agent == hook.OpenClaw, h.Agent == hook.OpenCode, h.IsPatch(), h.Agent == hook.Claude && shell.IsSelf(cmp.Or(os.Getenv("CLAUDE_CODE_SHELL"), os.Getenv("SHELL"))):
		return nil
	}
	self, err := shell.Program()
	if err != nil || h.Line() == "" {
		return cmp.Or(err, errors.New("the command did not run, since the hook's input has no line; check that this clawrun knows this release of the agent"))
	}
	// A model may copy the rewritten form from its history.
	if prefix := hook.Quote(self) + " as " + session.Key(h.Session) + " "; !hook.IsOneWordAfter(prefix, h.Line()) {
		return h.rewrite("command", prefix+hook.Quote(h.Line()))
	}
	return nil
}

func (h *hooked) rewrite(key, value string) error {
	reply, err := h.Rewrite(key, value)
	fmt.Fprintf(h.out, "%s\n", reply)
	return err
}

func (h *hooked) fileTool() error {
	paths := h.Paths()
	if len(paths) == 0 && h.Use() == hook.Edits && h.Moment() == hook.BeforeTool {
		return fmt.Errorf("refused %s, whose input names no file that clawrun could save first; make the change with a shell command", h.Tool)
	}
	edit := wire.Edit{Session: h.Session, Call: cmp.Or(h.CallID, strings.Join(paths, "\n")), Tool: h.Tool}
	for _, name := range paths {
		if !safefs.MatchesAbove(h.OwnNotes(), safefs.Resolve(name, safefs.FileType).Path) {
			edit.Paths = append(edit.Paths, name)
		}
	}
	if len(edit.Paths) == 0 {
		return nil
	}
	here := shell.SurroundingsAt(h.daemon, h.Dir)
	// A file in a recorded root belongs to that, wherever the agent stands.
	if here.Pinned = h.session.Workspace; safefs.WithinAny(safefs.Resolve(edit.Paths[0], safefs.FileType).Path, here.Roots) {
		here.Dir = filepath.Dir(safefs.Resolve(edit.Paths[0], safefs.FileType).Path)
	}
	var err error
	if edit.As, err = shell.StandIn(h.daemon, here, "", ""); err != nil {
		return err
	}
	shell.ApplySession(&edit.As, h.session)
	edit.Step = map[hook.Moment]wire.EditStep{hook.BeforeTool: wire.EditBegins, hook.AfterTool: wire.EditDone, hook.ToolFailed: wire.EditFailed}[h.Moment()]
	if h.Use() == hook.Reads {
		edit.Step = wire.EditReads
	}
	if _, err = h.ask(h.daemon, wire.Request{Edit: &edit}); err != nil {
		return err
	}
	// Given a relative path that is not there, Gemini would search for a file of that name.
	if h.Agent == hook.Gemini && edit.Step == wire.EditBegins && paths[0] != h.Written()[0] {
		return h.rewrite("file_path", paths[0])
	}
	return nil
}
