package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/config/session"
	"clawrun/internal/config/workspace"
)

// beforeTool decides whether a tool may run, and with which inputs.
func (h *hooked) beforeTool() (decision hook.Decision, err error) {
	if err := cmp.Or(h.Refusal(), h.checkSpawn(), h.noteLaterPrompts()); err != nil {
		return decision, err
	}
	switch h.Use() {
	case hook.Shell:
		if decision.Rewrite, err = h.shellTool(); err == nil {
			_, line := h.WithEnvInLine()
			decision.Question, err = h.question(line)
		}
	case hook.OwnMCP:
		if h.session.Asking == session.AskPrompt {
			h.session.Asking = session.AskMessage // The user is asked only about the agent's own shell tool.
		}
		err = h.sessions.Save(session.OfLine(h.Line()), h.session)
	default:
		decision.Rewrite, err = h.fileTool()
	}
	return decision, err
}

// checkSpawn keeps a model from giving its subagent a workspace that it does not have itself.
func (h *hooked) checkSpawn() error {
	if h.SpawnDir() == "" {
		return nil
	}
	there := shell.SurroundingsAt(h.daemon, filepath.Clean(h.SpawnDir()))
	if safefs.WithinAny(there.Dir, append(there.Roots, h.session.Workspace)) {
		return nil
	}
	if len(there.Given([]string{there.Dir}, h.session.Workspace)) == 0 {
		return fmt.Errorf("refused %s, since %s is outside the workspace; leave cwd out", h.Tool, display.Word(there.Dir))
	}
	return fmt.Errorf("refused %s, since %s is outside the workspace; leave cwd out, or have the user record it with `clawrun setup %s --root %[2]s`", h.Tool, display.Word(there.Dir), h.Agent)
}

func (h *hooked) shellTool() (hook.Rewrite, error) {
	withoutEnv, line := h.WithEnvInLine()
	if err := h.noteBackground(h.Line(), line); err != nil {
		return nil, err
	}
	// This is checked because agents silently fall back to the user's own shell.
	switch {
	case h.Shell != nil && !shell.IsSelf(*h.Shell):
		return nil, fmt.Errorf("the command did not run, since the agent's shell is no longer clawrun; the user can run `clawrun setup %s`, and restart it", h.Agent)
	case h.Agent == hook.OpenClaw:
		return withoutEnv, nil
	case h.Agent == hook.OpenCode, h.IsPatch():
		return nil, nil
	case h.Agent == hook.Claude && shell.IsSelf(cmp.Or(os.Getenv("CLAUDE_CODE_SHELL"), os.Getenv("SHELL"))):
		return h.OutOfOwnSandbox(), nil
	}
	self, err := shell.Program()
	if err != nil || h.Line() == "" {
		return nil, cmp.Or(err, errors.New("the command did not run, since the hook's input has no line; check that this clawrun knows this release of the agent"))
	}
	// A model may copy the rewritten form from its history.
	if prefix := hook.Quote(self) + " as " + session.Key(h.Session) + " "; !hook.IsOneWordAfter(prefix, h.Line()) {
		return hook.WithLine(prefix + hook.Quote(h.Line())), nil
	}
	return nil, nil
}

// noteBackground records in the session that the agent will not wait for a command, under each form in which that command may arrive.
func (h *hooked) noteBackground(lines ...string) error {
	const remembered = 8
	if !h.InBackground() {
		return nil
	}
	for _, line := range slices.Compact(lines) {
		h.session.Background = slices.Insert(h.session.Background[:min(len(h.session.Background), remembered-1)], 0, session.Key(strings.TrimSpace(line)))
	}
	if err := h.sessions.Save(h.Session, h.session); err != nil {
		return h.daemon.Home.Unwritable(err)
	}
	return nil
}

func (h *hooked) fileTool() (hook.Rewrite, error) {
	files, step := h.Files(), api.EditReads
	switch use := h.Use(); {
	case use == hook.Lists:
		step = api.EditLists
	case use == hook.Searches:
		step = api.EditSearches
	case use != hook.Edits:
	case files.Ambiguity != nil:
		step = api.EditChecks
	case len(files.Paths) == 0:
		return nil, fmt.Errorf("refused %s, whose input names no file that clawrun could save first; make the change with a shell command", h.Tool)
	default:
		step = api.EditBegins
	}
	// An ambiguous call is checked too, since a forbidden path is the more useful reason to give.
	return files.Rewrite, cmp.Or(h.tellOfFiles(step, files), files.Ambiguity)
}

// tellOfFiles has the daemon check the files of a call, or begin or end their edit.
func (h *hooked) tellOfFiles(step api.EditStep, files hook.Files) error {
	all := slices.Concat(files.Paths, files.Alternatives)
	if len(all) == 0 {
		return nil
	}
	here := shell.SurroundingsAt(h.daemon, h.Dir)
	// A file in a recorded root belongs to that workspace, whatever the agent's directory is.
	if safefs.WithinAny(all[0], here.Roots) {
		if here.Dir = all[0]; !slices.Contains(here.Roots, all[0]) {
			here.Dir = filepath.Dir(all[0])
		}
	}
	edit := api.Edit{Step: step, Call: cmp.Or(h.CallID, strings.Join(files.Paths, "\n")), Paths: files.Paths, Alternatives: files.Alternatives, Notes: h.OwnNotes()}
	if step == api.EditBegins && slices.ContainsFunc(files.Paths, func(name string) bool { return !safefs.Within(name, h.session.Workspace) }) {
		edit.Changes = h.Changes(files)
	}
	return h.tell(here, edit)
}

// tellOfCommand lets the daemon copy out the directories in /tmp that a command has used.
func (h *hooked) tellOfCommand() error {
	line, output := h.Line(), h.Output()
	if !strings.Contains(line, "/tmp/") && !strings.Contains(line, "TMPDIR") && !strings.Contains(output, "/tmp/") {
		return nil
	}
	return h.tell(shell.SurroundingsAt(h.daemon, h.Dir), api.Edit{Step: api.EditRan, Line: line, Output: output})
}

func (h *hooked) tell(here workspace.Surroundings, edit api.Edit) (err error) {
	edit.Session, edit.Tool, here.Pinned = h.Session, h.Tool, h.session.Workspace
	if edit.As, err = shell.BaseRequest(h.daemon, here, "", ""); err != nil {
		return err
	}
	shell.ApplySession(&edit.As, h.session)
	edit.As.Memory, edit.As.Command.Umask = h.Memory(), uint32(syscall.Umask(0))
	syscall.Umask(int(edit.As.Command.Umask))
	_, err = h.ask(h.daemon, api.Request{Edit: &edit})
	return err
}
