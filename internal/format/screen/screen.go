// Package screen follows the modes that a program's output turns on in a terminal, so that they can be turned off if it dies.
package screen

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const escape = 0x1b

// Modes is what a program has left on. The zero value is a terminal as a shell leaves it.
type Modes struct {
	// partial is a sequence that the next write may complete.
	partial []byte
	// undo has the sequence that ends each mode that is on.
	undo map[string]bool
	// Kitty's keyboard protocol has one stack for each of the two screens.
	mainKeyboards, alternateKeyboards int
	leaveAlternate                    string
}

// offByDefault has the private modes for cursor keys, mouse and focus reports, bracketed paste, synchronised output and theme reports.
var offByDefault = []string{"1", "9", "1000", "1002", "1003", "1004", "1005", "1006", "1015", "1016", "2004", "2026", "2031"}

// See reads the next part of the program's output.
func (m *Modes) See(output []byte) {
	const longest = 64
	for len(output) > 0 {
		if len(m.partial) == 0 {
			at := bytes.IndexByte(output, escape)
			if at < 0 {
				return
			}
			output = output[at:]
		}
		next := output[0]
		if output = output[1:]; next == escape {
			m.partial = m.partial[:0]
		}
		m.partial = append(m.partial, next)
		if length := len(m.partial); length == 2 && next != '[' || length > 2 && next >= '@' || length > longest {
			m.apply(m.partial[1:])
			m.partial = m.partial[:0]
		}
	}
}

// apply takes a whole sequence, without its escape.
func (m *Modes) apply(sequence []byte) {
	final := sequence[len(sequence)-1]
	if len(sequence) == 1 {
		switch final {
		case '=', '>':
			m.note("\x1b>", final == '=')
		case 'c':
			*m = Modes{}
		}
		return
	} else if len(sequence) < len("[<u") || sequence[1] < '<' {
		return
	}
	parameters := string(sequence[2 : len(sequence)-1])
	switch string([]byte{sequence[1], final}) {
	case "?h", "?l":
		for mode := range strings.SplitSeq(parameters, ";") {
			m.setPrivate(mode, final == 'h')
		}
	case ">m":
		if resource, value, _ := strings.Cut(parameters, ";"); resource == "4" { // This is xterm's modifyOtherKeys.
			m.note("\x1b[>4m", value != "" && value != "0")
		}
	case ">u":
		*m.keyboards()++
	case "<u":
		*m.keyboards() = max(0, *m.keyboards()-count(parameters))
	}
}

func count(parameter string) int {
	if n, err := strconv.Atoi(parameter); err == nil && n > 0 {
		return n
	}
	return 1
}

func (m *Modes) keyboards() *int {
	if m.leaveAlternate != "" {
		return &m.alternateKeyboards
	}
	return &m.mainKeyboards
}

func (m *Modes) setPrivate(mode string, on bool) {
	switch {
	case mode == "47", mode == "1047", mode == "1049":
		if m.leaveAlternate = ""; on {
			m.leaveAlternate = "\x1b[?" + mode + "l"
		}
	case mode == "7", mode == "25": // Lines wrap, and the cursor shows, by default.
		m.note("\x1b[?"+mode+"h", !on)
	case slices.Contains(offByDefault, mode):
		m.note("\x1b[?"+mode+"l", on)
	}
}

func (m *Modes) note(undo string, needed bool) {
	switch {
	case !needed:
		delete(m.undo, undo)
	case m.undo == nil:
		m.undo = map[string]bool{undo: true}
	default:
		m.undo[undo] = true
	}
}

// Reset returns the output that turns off what is still on. It is empty if nothing is.
func (m *Modes) Reset() string {
	pop := func(keyboards int) string {
		if keyboards == 0 {
			return ""
		}
		return "\x1b[<" + strconv.Itoa(keyboards) + "u"
	}
	reset := strings.Join(slices.Sorted(maps.Keys(m.undo)), "")
	if m.leaveAlternate != "" {
		reset += pop(m.alternateKeyboards) + m.leaveAlternate
	}
	return reset + pop(m.mainKeyboards)
}
