package inbox

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"clawrun/internal/base/display"
)

// style is the parameters of an SGR sequence. The terminal's own 16 colours suit its background.
type style string

const (
	plain    style = ""
	bold     style = "1"
	faint    style = "2"
	reversed style = "7"
	red      style = "31"
	green    style = "32"
	yellow   style = "33"
	cyan     style = "36"
)

func (s style) paint(text string) string {
	if s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + ansi.ResetStyle
}

const labelWidth = 9

// line is text from anywhere. It reaches the screen only through rows, which escapes it.
type line struct {
	label string // A label of " " indents the text like one that has a label.
	text  string
	style style
	prose bool // Prose is broken between words. Commands and patches keep every space.
	short bool // A short line is cut at the edge.
}

// rows wraps the line. Its later rows are indented, so that a text cannot pass for a label or for a line of a patch.
func (l line) rows(width int) (rows []string) {
	first, later := "", faint.paint("↪")
	if width--; l.label != "" {
		first, later, width = faint.paint(fit(l.label, labelWidth)), strings.Repeat(" ", labelWidth), width+1-labelWidth
	} else if l.prose {
		later = ""
	}
	text := display.Harmless(l.text)
	switch width = max(width, 2); {
	case l.short:
		text = ansi.Truncate(text, width, "…")
	case l.prose:
		text = ansi.Hardwrap(ansi.Wordwrap(text, width, ""), width, true)
	default:
		text = ansi.Hardwrap(text, width, true)
	}
	for row := range strings.SplitSeq(text, "\n") {
		rows, first = append(rows, first+l.style.paint(row)), later
	}
	return rows
}

// fit escapes a text, and cuts or pads it to a width.
func fit(text string, width int) string {
	const mostBytesInCell = 16
	text = ansi.Truncate(display.Harmless(text[:min(len(text), (width+1)*mostBytesInCell)]), width, "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// pane is lines that scroll. They are wrapped once, so a long patch costs nothing to draw.
type pane struct {
	lines      []line
	rows       []string
	width, top int
}

func (p *pane) set(lines []line) {
	p.lines, p.rows = lines, nil
	for _, l := range lines {
		p.rows = append(p.rows, l.rows(p.width)...)
	}
}

func (p *pane) resize(width int) {
	if width != p.width {
		p.width = width
		p.set(p.lines)
	}
}

// first returns the first row in sight.
func (p *pane) first(height int) int { return max(0, min(p.top, len(p.rows)-height)) }

func (p *pane) scroll(by, height int) {
	p.top = p.first(height) + by
	p.top = p.first(height)
}

// visible returns exactly height rows.
func (p *pane) visible(height int) []string {
	rows := make([]string, height)
	copy(rows, p.rows[p.first(height):])
	return rows
}
