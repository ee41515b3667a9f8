package inbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"clawrun/internal/api"
)

// aWhile is how long the key w lets the same pass.
const aWhile = 8 * time.Hour

// start does work in the background. No key acts until it has ended.
func (m *model) start(doing string, work tea.Cmd) tea.Cmd {
	m.busy, m.message = true, line{text: doing + "…"}
	return work
}

func failed(err error) finished { return finished{line{text: err.Error(), style: red}} }

func succeeded(text string, notes []string) finished {
	if len(notes) > 0 {
		return finished{line{text: text + " Note: " + strings.Join(notes, "; "), style: yellow}}
	}
	return finished{line{text: text, style: green}}
}

func (m *model) approve(a approval) tea.Cmd {
	return m.start("Approving "+a.id, func() tea.Msg {
		reply, err := m.backend.approve(a)
		if err == nil {
			return succeeded(approvedText(a.id, reply), reply.Notes)
		}
		switch failure := api.AsFailure(err); {
		case failure.NeedsTerminal:
			return needsTerminal{a}
		case a.always > 0 && strings.HasSuffix(failure.Message, "leave --always out"):
			err = errors.New(a.id + " stays held: this kind of hold cannot be approved for a while. The key a approves it.")
		case slices.ContainsFunc(failure.Remedies, func(r api.Remedy) bool { return strings.HasSuffix(r.Command, " --merge") }):
			err = fmt.Errorf("%w. The key m merges", err)
		}
		return failed(err)
	})
}

func approvedText(id string, reply api.Reply) string {
	text := "Approved " + id + "."
	if op := reply.Operations[0]; hasChanges(op) {
		text = "Applied " + id + ": " + op.Outcome() + "."
	}
	if len(reply.Merged) > 0 {
		text += " Merged with other edits: " + strings.Join(reply.Merged, ", ") + "."
	}
	for _, grant := range reply.Grants {
		until := ""
		if !grant.Expires.IsZero() {
			until = ", until " + grant.Expires.Local().Format("Jan 2 15:04")
		}
		switch grant.Kind {
		case api.GrantOnce, api.GrantBrowser:
			text += " Nothing has run: it passes when it is tried again" + until + "."
		case api.GrantAlways:
			text += " Outside prod, it will not be asked about" + until + "."
		default:
			text += fmt.Sprintf(" Granted %s %s%s.", grant.Kind, grant.Value, until)
		}
	}
	return text
}

func afterTerminal(id string, err error) finished {
	if err != nil {
		return failed(fmt.Errorf("`clawrun approve %s` ended with %w", id, err))
	}
	return succeeded("Approved "+id+".", nil)
}

func (m *model) reject(id, reason string) tea.Cmd {
	return m.start("Rejecting "+id, func() tea.Msg {
		reply, err := m.backend.reject(id, reason)
		if err != nil {
			return failed(err)
		}
		return succeeded("Rejected "+id+".", reply.Notes)
	})
}

func (m *model) previewRollback() tea.Cmd {
	id, version := m.shown.ID, m.version
	return m.start("Planning the rollback of "+id, func() tea.Msg {
		reply, err := m.backend.rollBack(id, true)
		return previewed{version, reply, err}
	})
}

func (m *model) rollBack(id string) tea.Cmd {
	return m.start("Rolling back "+id, func() tea.Msg {
		reply, err := m.backend.rollBack(id, false)
		if err != nil {
			return failed(err)
		}
		return succeeded(rollbackText(id, reply.RolledBack), rollbackNotes(reply))
	})
}

func rollbackText(id string, result *api.RolledBack) string {
	subject := id
	if result.Partial {
		subject = "part of " + id
	}
	switch result.Result {
	case api.RollbackDone:
		return fmt.Sprintf("Rolled back %s: %s. To redo, roll back %s.", subject, result.Outcome(), result.ID)
	case api.RollbackDryRun:
		return fmt.Sprintf("Would roll back %s: %s.", subject, result.Outcome())
	case api.RollbackAlreadyDone:
		return fmt.Sprintf("%s was already rolled back, by %s.", id, result.ID)
	default:
		return "Nothing to roll back: the workspace holds no change of " + id + "."
	}
}

func rollbackNotes(reply api.Reply) (notes []string) {
	for _, rest := range reply.RolledBack.NotUndone {
		notes = append(notes, "not undone: "+rest)
	}
	return append(notes, reply.Notes...)
}
