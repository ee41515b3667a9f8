package inbox

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"clawrun/internal/api"
)

const leastWidth, leastHeight = 40, 12

func (m *model) tooSmall() bool { return m.width < leastWidth || m.height < leastHeight }

func (m *model) View() tea.View {
	rows := []string{fit("Enlarge the window, or press q.", m.width)}
	if !m.tooSmall() {
		height := m.paneHeight()
		rows = slices.Concat([]string{m.tabs()}, m.listRows(), []string{m.rule(height)}, m.pane.visible(height), m.footer())
	}
	view := tea.NewView(strings.Join(rows, "\n"))
	view.AltScreen = true
	return view
}

func (m *model) listHeight() int { return max(1, min(len(m.lists[m.tab].ops), m.height/4)) }

func (m *model) paneHeight() int { return max(1, m.height-2-m.listHeight()-len(m.footer())) }

func (m *model) tabs() string {
	names := []string{fmt.Sprintf(" Held (%d) ", len(m.lists[heldTab].ops)), " History "}
	names[m.tab] = reversed.paint(names[m.tab])
	left, right := strings.Join(names, " "), ""
	if l := m.lists[m.tab]; len(l.ops) > m.listHeight() {
		right = fmt.Sprintf("%d of %d", l.cursor+1, len(l.ops))
	}
	return left + strings.Repeat(" ", max(0, m.width-ansi.StringWidth(left)-len(right))) + faint.paint(right)
}

func (m *model) listRows() (rows []string) {
	l, height := m.lists[m.tab], m.listHeight()
	switch {
	case !l.loaded:
		return []string{faint.paint("  Loading…")}
	case len(l.ops) == 0 && m.tab == heldTab:
		return []string{"  Nothing waits for you."}
	case len(l.ops) == 0:
		return []string{"  Nothing has been recorded."}
	}
	first := max(0, min(l.cursor-height/2, len(l.ops)-height))
	for i, op := range l.ops[first : first+height] {
		rows = append(rows, m.listRow(op, first+i == l.cursor))
	}
	return rows
}

func (m *model) listRow(op api.Operation, chosen bool) string {
	mark, emphasis, place, state := "  ", plain, "-", standing(op)
	if chosen {
		mark, emphasis = "> ", bold
	}
	if op.Workspace != "" {
		place = filepath.Base(op.Workspace)
	}
	if m.tab == heldTab && op.Judgement != nil {
		state = cmp.Or(op.Judgement.Risk, state)
	}
	row := mark + yellow.paint(fit(op.ID, 12)) + " " + faint.paint(fit(age(m.now().Sub(op.Started)), 4))
	if m.width >= 70 {
		row += cyan.paint(fit(place, 12)) + " " + fit(state, [...]int{heldTab: 8, historyTab: 11}[m.tab]) + " "
	}
	return row + emphasis.paint(fit(op.Command, m.width-ansi.StringWidth(row)))
}

func age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "now"
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

// rule parts the list from the pane, and says how much of the pane is out of sight.
func (m *model) rule(height int) string {
	position := ""
	if first, total := m.pane.first(height), len(m.pane.rows); total > height {
		position = fmt.Sprintf(" lines %d-%d of %d ", first+1, first+height, total)
	}
	return faint.paint(strings.Repeat("─", max(0, m.width-len(position)-1)) + position + "─")
}

func (m *model) footer() []string {
	if r := m.rejecting; r != nil {
		const prompt = "Reason: "
		typed := string(r.reason)
		if over := ansi.StringWidth(typed) - (m.width - len(prompt) - 2); over > 0 {
			typed = ansi.TruncateLeft(typed, over, "")
		}
		return []string{bold.paint(prompt) + typed + reversed.paint(" "), reversed.paint(fit("enter reject "+r.id+" and tell the agent  esc cancel", m.width))}
	}
	var rows []string
	for _, message := range []line{{text: m.offline, style: yellow}, m.message} {
		if message.prose = true; message.text != "" {
			rows = append(rows, message.rows(m.width)...)
		}
	}
	if len(rows) > m.height/3 {
		rows = append(rows[:m.height/3-1], "…")
	}
	return append(rows, reversed.paint(fit(keyHints[m.tab], m.width)))
}
