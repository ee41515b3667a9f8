package keyboard

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
)

// takeSequence is take for a control sequence.
func (r *Reader) takeSequence(data []byte, input *Input) int {
	end := bytes.IndexFunc(data[2:], func(c rune) bool { return c >= '@' })
	if end < 0 {
		return 0
	}
	parameters, final, size := string(data[2:2+end]), data[2+end], 2+end+1
	fields := strings.Split(parameters+";;", ";")
	first, _, _ := strings.Cut(fields[0], ":")
	modifiers, event, _ := strings.Cut(fields[1], ":")
	const released = "3"
	switch {
	case parameters == "200" && final == '~':
		pasted, _, whole := bytes.Cut(data[size:], []byte(pasteEnd))
		if !whole {
			return 0
		}
		input.Pastes = append(input.Pastes, string(pasted))
		r.insert(bytes.Runes(pasted)...)
		return size + len(pasted) + len(pasteEnd)
	case parameters == "" && final == 'M' && data[1] == '[': // The oldest form of a mouse report has three more bytes.
		if size += 3; size > len(data) {
			return 0
		}
	case event == released, strings.IndexAny(parameters, "<=>?") == 0, strings.IndexByte("IORZcnty", final) >= 0: // These are reports, and Shift-Tab.
	case final == 'u': // This is kitty's form of a key, and the next is xterm's.
		r.pressWith(first, modifiers, input)
	case final == '~' && first == "27":
		r.pressWith(fields[2], modifiers, input)
	case held(modifiers) != 0:
		r.lost = true
	case final == 'D':
		r.cursor = max(0, r.cursor-1)
	case final == 'C':
		r.cursor = min(len(r.text), r.cursor+1)
	case final == 'H', final == '~' && first == "1":
		r.press('A'-'@', input)
	case final == 'F', final == '~' && first == "4":
		r.press('E'-'@', input)
	case final == '~' && first == "3":
		if r.cursor < len(r.text) {
			r.cursor++
			r.press(backspace, input)
		}
	default:
		r.lost = true
	}
	return size
}

const shift, ctrl = 1, 4

// held returns the bits of the modifier keys, without Caps Lock and Num Lock.
func held(modifiers string) int {
	const locks = 64 | 128
	number, _ := strconv.Atoi(modifiers)
	return max(0, number-1) &^ locks
}

func (r *Reader) pressWith(code, modifiers string, input *Input) {
	number, _ := strconv.ParseInt(code, 10, 32)
	switch key, with := rune(number), held(modifiers); {
	case key == escape, with == shift && key == '\t': // Agents interrupt and change modes with these.
	case key == '\r' && with != 0:
		r.insert('\n')
	case with == ctrl && key >= 'a' && key <= 'z':
		r.press(key-'a'+1, input)
	case with == 0 && !unicode.Is(unicode.Co, key), with == shift && (key == ' ' || key == backspace || unicode.IsUpper(key)):
		r.press(key, input)
	default:
		r.lost = true
	}
}
