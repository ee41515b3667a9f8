package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/config/session"
)

// reportHook answers a hook inside a whole agent's task. The kernel confines the agent and history has its
// changes either way, so nothing is checked, and a hook that fails lets the agent go on. An edit in read-only home is held.
func (a *app) reportHook(event hook.Event, unread error) {
	if unread != nil {
		shell.Say(unread.Error())
		return
	}
	report := hookReport(event)
	if report == nil {
		return
	}
	answer, err := api.AskBroker(api.BrokerRequest{Hook: report})
	if err != nil || answer.History == nil {
		shell.Say(fmt.Sprintf("clawrund did not hear this hook (%v), so history may not name the tool; if that goes on, start the agent again", err))
		return
	}
	reply := answer.History
	if failure := reply.Failure; failure != nil {
		if shell.Say(failure.Message); failure.Kind == api.Denied {
			a.status = hook.ExitBlocks
		}
	} else if report.Moment == api.HookPrompt || report.Moment == api.HookTurnOver {
		if output := turnOutput(event, reply); output != nil {
			fmt.Fprintf(a.out, "%s\n", output)
		}
	} else if len(reply.Notes) == 0 {
		return
	} else if remark := event.Remark(display.Harmless("clawrun: " + strings.Join(reply.Notes, "; "))); remark != nil {
		fmt.Fprintf(a.out, "%s\n", remark)
	} else {
		shell.Say(reply.Notes...)
		a.status = hook.ExitBlocks // After a tool, this status only shows the lines to the model.
	}
}

// turnOutput returns the hook's output at the start or the end of a turn, or nil.
func turnOutput(event hook.Event, reply *api.Reply) []byte {
	switch {
	case reply.Verdict == nil:
		return event.Outcome(reply.Notes)
	case event.Moment() == hook.Prompt:
		return event.Supervised(event.Outcome(reply.Notes))
	}
	return event.Verdict(*reply.Verdict)
}

// hookReport returns what the daemon needs to know of an event, or nil.
func hookReport(event hook.Event) *api.Hook {
	use, input := event.Use(), session.Key(event.Tool+" "+event.Call())
	report := &api.Hook{
		Session: event.Session, Tool: event.Tool, Call: cmp.Or(event.CallID, input), Input: input,
		Commands: use == hook.Shell || use == hook.OwnMCP, Reads: use == hook.Reads || use == hook.Lists || use == hook.Searches,
	}
	switch moment := event.Moment(); {
	case moment == hook.Prompt && event.IsUsers():
		report.Moment, report.Prompt = api.HookPrompt, event.Message()
	case moment == hook.TurnOver:
		report.Moment, report.Output, report.Ending = api.HookTurnOver, event.Said(), event.Ending()
	case moment == hook.BeforeTool:
		if report.Moment = api.HookBeforeTool; use == hook.Shell && event.InBackground() {
			report.Background = []string{session.Key(strings.TrimSpace(event.Line()))}
		} else if use == hook.Edits {
			if files := event.Files(); slices.ContainsFunc(files.Paths, isOnReadOnlyMount) {
				report.Changes = event.Changes(files)
			}
		}
	case moment == hook.AfterTool, moment == hook.ToolFailed:
		if report.Moment = api.HookAfterTool; use != hook.Edits {
			report.Output = event.Output()
		}
		problem := event.Problem()
		if report.Failed = moment == hook.ToolFailed || problem != ""; report.Failed && !report.Commands {
			report.Problem, report.Dir, report.Paths = problem, event.Dir, event.Files().Paths
		}
	default:
		return nil
	}
	return report
}

func isOnReadOnlyMount(name string) bool {
	var mount unix.Statfs_t
	for errors.Is(unix.Statfs(name, &mount), unix.ENOENT) && name != "/" {
		name = path.Dir(name)
	}
	return mount.Flags&unix.ST_RDONLY != 0
}
