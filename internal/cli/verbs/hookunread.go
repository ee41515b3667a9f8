package verbs

import (
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/config/session"
	"clawrun/internal/config/statedir"
	"clawrun/internal/config/unread"
	"clawrun/internal/config/workspace"
)

// remarkOnUnread returns a hook's reply with the answers that the agent has not read, or nil.
// They stay for the next command if this hook cannot reach the model.
func remarkOnUnread(event hook.Event) []byte {
	home, err := statedir.Find()
	if moment := event.Moment(); err != nil || moment != hook.Prompt && moment != hook.AfterTool || event.Remark("") == nil || shell.InsideSandbox() {
		return nil
	}
	sessions := session.Dir(home.Sessions())
	current := sessions.Load(event.Session)
	where := current.Workspace
	switch where {
	case "":
		return nil
	case workspace.None:
		where = ""
	}
	lines := unread.Dir(home.Unread()).Take(where, current.Run, sessions)
	if lines == nil {
		return nil
	}
	return event.Remark(display.Harmless("clawrun: " + strings.Join(lines, "; ")))
}
