// Package keyboard reads a terminal's input as the messages that a person has typed or pasted.
package keyboard

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	escape, bell, backspace = 0x1b, 0x07, 0x7f
	pasteEnd                = "\x1b[201~"
	longest                 = 1 << 20
	// A terminal sends a sequence at once. So after this pause, an unfinished one was a key, such as Esc.
	pause = 250 * time.Millisecond
)

// Reader follows the usual keys for editing a line. After any other key it does not know the
// message, and reports none. The terminal's replies to a program's queries are not typing.
type Reader struct {
	pending []byte // pending is the start of a sequence or of a character.
	last    time.Time
	text    []rune
	cursor  int
	lost    bool
}

// Input is what a person has finished giving.
type Input struct {
	Messages []string // Messages were ended by Enter.
	Pastes   []string // Pastes also has text that came all at once, as a dropped file's path does.
}

// Read takes the bytes that arrived at one time.
func (r *Reader) Read(data []byte, now time.Time) (input Input) {
	if now.Sub(r.last) > pause && !bytes.HasPrefix(r.pending, []byte("\x1b[200~")) {
		r.lost, r.pending = r.lost || len(r.pending) > 1, nil
	}
	if len(r.pending) == 0 && len(data) > utf8.UTFMax && !bytes.ContainsFunc(data, unicode.IsControl) {
		input.Pastes = append(input.Pastes, string(data))
	}
	r.last, r.pending = now, append(r.pending, data...)
	for len(r.pending) > 0 {
		size := r.take(r.pending, &input)
		if size == 0 {
			break
		}
		r.pending = r.pending[size:]
	}
	if len(r.pending)+len(r.text) > longest {
		*r = Reader{lost: true}
	}
	return input
}

// take handles the first key, paste or reply in data, and returns its size, or 0 if it is not all there.
func (r *Reader) take(data []byte, input *Input) int {
	switch {
	case data[0] != escape:
		if !utf8.FullRune(data) {
			return 0
		}
		key, size := utf8.DecodeRune(data)
		r.press(key, input)
		return size
	case len(data) < 2:
		return 0
	case data[1] == escape:
		return 1
	case data[1] == '[', data[1] == 'O':
		return r.takeSequence(data, input)
	case strings.IndexByte("]P_^X", data[1]) >= 0: // A reply with text in it, which the program that asked may have chosen.
		for i := 2; i < len(data); i++ {
			if data[i] == bell && data[1] == ']' || data[i] == '\\' && data[i-1] == escape {
				return i + 1
			}
		}
		return 0
	case data[1] == '\r':
		r.insert('\n')
	default:
		r.lost = true
	}
	return 2
}

func (r *Reader) press(key rune, input *Input) {
	const control = '@'
	switch key {
	case '\r':
		if r.cursor > 0 && r.text[r.cursor-1] == '\\' {
			r.text[r.cursor-1] = '\n'
			return
		} else if message := strings.TrimSpace(string(r.text)); message != "" && !r.lost {
			input.Messages = append(input.Messages, message)
		}
		fallthrough
	case 'C' - control:
		clear(r.text)
		r.text, r.cursor, r.lost = nil, 0, false
	case backspace, 'H' - control:
		r.erase(max(0, r.cursor-1))
	case 'U' - control:
		r.erase(r.back(r.cursor, isNotNewline))
	case 'W' - control:
		r.erase(r.back(r.back(r.cursor, unicode.IsSpace), func(c rune) bool { return !unicode.IsSpace(c) }))
	case 'A' - control:
		r.cursor = r.back(r.cursor, isNotNewline)
	case 'E' - control:
		for r.cursor < len(r.text) && r.text[r.cursor] != '\n' {
			r.cursor++
		}
	case 'L' - control, 'Z' - control:
	default:
		if unicode.IsControl(key) && key != '\n' {
			r.lost = true
		} else {
			r.insert(key)
		}
	}
}

func isNotNewline(c rune) bool { return c != '\n' }

// back returns the start of the characters before an index that pass a test.
func (r *Reader) back(from int, over func(rune) bool) int {
	for from > 0 && over(r.text[from-1]) {
		from--
	}
	return from
}

func (r *Reader) insert(text ...rune) {
	r.text = slices.Insert(r.text, r.cursor, text...)
	r.cursor += len(text)
}

func (r *Reader) erase(from int) { r.text, r.cursor = slices.Delete(r.text, from, r.cursor), from }
