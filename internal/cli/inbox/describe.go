package inbox

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
)

func hasChanges(op api.Operation) bool { return op.Summary != (api.Summary{}) || len(op.Git) > 0 }

func isHeld(op api.Operation) bool { return op.State == "held" }

// operationLines describes the operation under the cursor. The reason comes first, where no long command can push it out of sight.
func (m *model) operationLines() (lines []line) {
	op := m.shown
	say := func(label, text string, s style) {
		if text != "" {
			lines = append(lines, line{label: label, text: text, style: s, prose: true})
		}
	}
	if isHeld(op) {
		say("Why", display.Tildes(whyHeld(op), m.home), yellow)
	} else {
		say("State", strings.TrimSuffix(standing(op)+": "+op.Reason, ": "), plain)
	}
	if op.Answer != nil {
		say("Answer", op.Answer.Reason, plain)
	}
	label := "Command"
	for text := range strings.SplitSeq(op.Command, "\n") {
		lines, label = append(lines, line{label: label, text: text, style: bold}), " "
	}
	say("Request", strings.Join(strings.Fields(op.Request), " "), plain)
	say("Intent", op.Intent, plain)
	say("In", display.Tildes(cmp.Or(op.Dir, op.Workspace), m.home), plain)
	say("Reached", strings.Join(op.Connections, " "), plain)
	for _, rest := range op.NotUndone {
		say("Stays", "No answer or rollback undoes "+rest+".", yellow)
	}
	if m.details == nil {
		return append(lines, line{text: "Loading…", style: faint})
	}
	label = "Before"
	for _, earlier := range m.details.before {
		lines, label = append(lines, line{label: label, text: fmt.Sprintf("%-8s %s", standing(earlier), earlier.Command), short: true}), " "
	}
	if hasChanges(op) {
		say("Changes", op.Outcome(), plain)
	} else if isHeld(op) {
		say("Effect", effectOfApproval(op), plain)
	}
	if m.details.err != nil {
		say("Error", m.details.err.Error(), red)
	}
	if m.details.cut {
		say(" ", "Only the start is shown here. For the whole patch: clawrun diff "+op.ID, yellow)
	}
	lines = append(lines, patchLines(m.details.patch)...)
	if m.details.cut {
		lines = append(lines, line{text: "The patch goes on: clawrun diff " + op.ID, style: yellow})
	}
	return lines
}

func whyHeld(op api.Operation) string {
	if j := op.Judgement; j != nil && j.Risk != "" && !strings.Contains(op.Reason, j.Risk+" risk") {
		return cmp.Or(op.Reason, "it "+j.Reason) + " (" + j.Risk + " risk)"
	}
	return op.Reason
}

// effectOfApproval explains a hold that has no patch.
func effectOfApproval(op api.Operation) string {
	switch {
	case op.Sudo != nil:
		return "It has not run. The key a shows it again and asks, and your own sudo then runs it."
	case op.Kind == "access":
		return "The connection was blocked. Approving lets commands here make it from now on."
	case op.ExitCode != nil:
		return "It changed no files."
	default:
		return "It has not run. Once approved, it passes when it is tried again."
	}
}

func standing(op api.Operation) string {
	switch {
	case op.RolledBackBy != "":
		return "rolled back"
	case op.Answer != nil && !op.Answer.Approved:
		return "rejected"
	case op.Answer != nil && op.ExitCode == nil && !hasChanges(op):
		return "approved"
	case op.State != "committed":
		return op.State
	case op.ExitCode != nil && *op.ExitCode != 0:
		return "exit " + strconv.Itoa(*op.ExitCode)
	default:
		return "ok"
	}
}

func patchLines(patch string) (lines []line) {
	inHunk := false
	for text := range strings.Lines(patch) {
		s := plain
		switch {
		case strings.HasPrefix(text, "diff "):
			s, inHunk = bold, false
		case strings.HasPrefix(text, "@@"):
			s, inHunk = cyan, true
		case !inHunk && (strings.HasPrefix(text, "index ") || strings.HasPrefix(text, "--- ") || strings.HasPrefix(text, "+++ ")):
			continue // The line that starts with "diff" has named the file.
		case strings.HasPrefix(text, "+"), strings.HasPrefix(text, "# + "):
			s = green
		case strings.HasPrefix(text, "-"), strings.HasPrefix(text, "# - "):
			s = red
		}
		lines = append(lines, line{text: strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\t", "    "), style: s})
	}
	return lines
}

var changeStyles = map[string]style{"added": green, "deleted": red, "modified": yellow, "renamed": cyan}

func (m *model) previewLines() []line {
	if err := m.preview.err; err != nil {
		lines := []line{{text: err.Error(), style: red, prose: true}}
		failure := api.AsFailure(err)
		for _, remedy := range failure.Remedies {
			lines = append(lines, line{label: "Remedy", text: remedy.Command + "  # " + remedy.Effect, prose: true})
		}
		for _, conflict := range failure.Conflicts {
			lines = append(lines, line{label: "Conflict", text: conflict.Path + ": " + conflict.Reason})
		}
		return lines
	}
	reply := m.preview.reply
	lines := []line{{text: rollbackText(m.shown.ID, reply.RolledBack), style: bold, prose: true}}
	for _, note := range rollbackNotes(reply) {
		lines = append(lines, line{text: note, style: yellow, prose: true})
	}
	for _, text := range reply.RolledBack.Git.Lines() {
		lines = append(lines, line{label: "git", text: display.Tildes(text, m.home), style: cyan})
	}
	for _, change := range reply.RolledBack.Uncovered(reply.Changes) {
		lines = append(lines, line{label: change.Change, text: shell.ChangeName(change), style: changeStyles[change.Change]})
	}
	return lines
}
