package inbox

import (
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
)

// acting has the keys of each tab that change something, or lead to that.
var acting = [...][]string{heldTab: {"a", "w", "m", "r"}, historyTab: {"u"}}

var keyHints = [...]string{
	heldTab:    "a approve  w approve for 8h  r reject  space scroll  tab history  ? keys  q quit",
	historyTab: "p preview rollback  u roll back  space scroll  tab held  ? keys  q quit",
}

var helpLines = []line{
	{label: "a", text: "approve"},
	{label: "w", text: "approve, and do not ask about the same for 8 hours"},
	{label: "m", text: "approve, and keep other edits of the same files"},
	{label: "r", text: "reject, with a reason for the agent"},
	{label: "p", text: "in history, preview a rollback"},
	{label: "u", text: "in history, roll back"},
	{label: "↑ ↓ k j", text: "choose an operation"},
	{label: "space b", text: "scroll by a page, as PgDn and PgUp do"},
	{label: "J K", text: "scroll by a line"},
	{label: "g G", text: "scroll to the start or the end, as Home and End do"},
	{label: "tab", text: "switch between held operations and history"},
	{label: "esc", text: "leave this help, a preview or a reason"},
	{label: "q", text: "quit"},
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	key, settled := msg.String(), m.guard.note(m.now())
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case m.rejecting != nil:
		return m.editReason(msg)
	case !slices.Contains(acting[m.tab], key):
		return m.navigate(key)
	case m.busy || m.shown.ID == "" || m.tooSmall():
		return nil
	case m.help:
		return m.navigate("esc")
	case !settled || m.details == nil:
		m.tooSoon()
		return nil
	}
	return m.after(burstGap, confirmed{key, m.guard.keys, m.version})
}

func (m *model) tooSoon() {
	m.guard.restart(m.now())
	m.message = line{text: "Nothing was done: the key came too soon. Look, then press it again.", style: yellow}
}

// confirm acts on a key, unless another came right behind it or the operation has changed.
func (m *model) confirm(msg confirmed) tea.Cmd {
	if msg.keys != m.guard.keys || msg.version != m.version {
		m.tooSoon()
		return nil
	}
	switch id := m.shown.ID; msg.key {
	case "r":
		m.rejecting, m.message = &rejection{id: id}, line{}
		return nil
	case "u":
		return m.rollBack(id)
	case "w":
		return m.approve(approval{id: id, always: aWhile})
	default:
		return m.approve(approval{id: id, merge: msg.key == "m"})
	}
}

func (m *model) navigate(key string) tea.Cmd {
	if !m.busy {
		m.message = line{}
	}
	height := m.paneHeight()
	switch key {
	case "q":
		return tea.Quit
	case "ctrl+z":
		return tea.Suspend
	case "tab", "shift+tab":
		m.tab = historyTab - m.tab
		m.guard.restart(m.now())
		return m.reload()
	case "down", "j":
		m.lists[m.tab].move(1)
	case "up", "k":
		m.lists[m.tab].move(-1)
	case "space", "pgdown":
		m.pane.scroll(height-1, height)
	case "b", "pgup":
		m.pane.scroll(1-height, height)
	case "J":
		m.pane.scroll(1, height)
	case "K":
		m.pane.scroll(-1, height)
	case "g", "home":
		m.pane.top = 0
	case "G", "end":
		m.pane.scroll(len(m.pane.rows), height)
	case "?", "esc":
		m.help, m.preview, m.pane.top = key == "?" && !m.help, nil, 0
		m.guard.restart(m.now())
		m.fill()
	case "p":
		if m.tab == historyTab && m.shown.ID != "" && !m.busy {
			m.help = false
			return m.previewRollback()
		}
	default:
		// Someone who types words has the wrong window in mind.
		m.guard.restart(m.now())
	}
	return nil
}

// rejection is a reason that is being typed. It keeps to its operation, whatever happens to the list.
type rejection struct {
	id     string
	reason []rune
}

func (r *rejection) add(text string) {
	const longest = 1000
	for _, c := range text {
		if unicode.IsSpace(c) {
			c = ' '
		}
		if unicode.IsGraphic(c) && len(r.reason) < longest {
			r.reason = append(r.reason, c)
		}
	}
}

func (m *model) editReason(msg tea.KeyPressMsg) tea.Cmd {
	switch r := m.rejecting; msg.String() {
	case "enter":
		m.rejecting = nil
		return m.reject(r.id, strings.TrimSpace(string(r.reason)))
	case "esc":
		m.rejecting = nil
		m.guard.restart(m.now())
	case "backspace", "ctrl+h":
		r.reason = r.reason[:max(0, len(r.reason)-1)]
	case "ctrl+w":
		text := strings.TrimRight(string(r.reason), " ")
		r.reason = []rune(text[:strings.LastIndex(text, " ")+1])
	case "ctrl+u":
		r.reason = nil
	default:
		r.add(msg.Text)
	}
	return nil
}
