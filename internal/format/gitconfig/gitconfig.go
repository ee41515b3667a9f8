// Package gitconfig reads git's configuration files as git does. Git itself is
// never asked about a workspace, whose configuration can run programs; and a
// library that read one line differently would let that line past the policy.
package gitconfig

import (
	"errors"
	"io"
	"strings"

	"clawrun/internal/base/safefs"
)

// Setting is one line's key and value. Section and Name are in lower case.
type Setting struct{ Section, Subsection, Name, Value string }

// Key returns the name by which git config knows the setting.
func (s Setting) Key() string {
	if s.Subsection == "" {
		return s.Section + "." + s.Name
	}
	return s.Section + "." + s.Subsection + "." + s.Name
}

// Largest is the size of the largest file that is read.
const Largest = 4 << 20

var errSyntax = errors.New("git could not read it")

// ReadSmall returns a regular file's content, or nil. It does not wait on a FIFO.
func ReadSmall(path string) []byte {
	file, err := safefs.Peek(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, Largest))
	return content
}

// Read returns what can be read of a file's settings.
func Read(path string) []Setting {
	settings, _ := Parse(ReadSmall(path))
	return settings
}

type parser struct {
	rest string
	Setting
}

// next returns the next character. At the end of the text it keeps returning newlines, as git's parser does.
func (p *parser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	if p.rest = p.rest[1:]; c == '\r' && strings.HasPrefix(p.rest, "\n") {
		return p.next()
	}
	return c
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isKeyChar(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' || c == '-' }

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

// Parse returns a file's settings. With an error, it returns those before the fault.
func Parse(text []byte) ([]Setting, error) {
	if strings.ContainsRune(string(text), 0) {
		return nil, errSyntax // Git would cut a name short at a NUL.
	}
	p := &parser{rest: strings.TrimPrefix(string(text), "\uFEFF")}
	var settings []Setting
	for p.rest != "" {
		switch c := p.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			_, p.rest, _ = strings.Cut(p.rest, "\n")
		case c == '[' && p.header():
		case isLetter(c) && p.setting(c):
			settings = append(settings, p.Setting)
		default:
			return settings, errSyntax
		}
	}
	return settings, nil
}

func (p *parser) header() bool {
	var name []byte
	c := p.next()
	for ; isKeyChar(c) || c == '.'; c = p.next() {
		name = append(name, c)
	}
	full := strings.ToLower(string(name))
	if c != ']' {
		subsection, closed := p.subsection(c)
		if !closed {
			return false
		}
		full += "." + subsection
	}
	p.Section, p.Subsection, _ = strings.Cut(full, ".")
	return full != ""
}

func (p *parser) subsection(c byte) (string, bool) {
	if !isSpace(c) {
		return "", false
	}
	for isSpace(c) && c != '\n' {
		c = p.next()
	}
	if c != '"' {
		return "", false
	}
	var name []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		name = append(name, c)
	}
	return string(name), p.next() == ']'
}

func (p *parser) setting(c byte) bool {
	var name []byte
	for ; isKeyChar(c); c = p.next() {
		name = append(name, c)
	}
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	p.Name, p.Value = strings.ToLower(string(name)), "true"
	return c == '\n' || c == '=' && p.value()
}

func (p *parser) value() bool {
	var value, spaces []byte
	for quoted, comment := false, false; ; {
		switch c := p.next(); {
		case c == '\n':
			p.Value = string(value)
			return !quoted
		case comment:
		case !quoted && isSpace(c):
			if len(value) > 0 {
				spaces = append(spaces, c)
			}
		case !quoted && (c == '#' || c == ';'):
			comment = true
		default:
			value, spaces = append(value, spaces...), nil
			switch c {
			case '"':
				quoted = !quoted
			case '\\':
				escaped, known := escapes[p.next()]
				if !known {
					return false
				}
				value = append(value, escaped...)
			default:
				value = append(value, c)
			}
		}
	}
}

var escapes = map[byte]string{'\n': "", 't': "\t", 'b': "\b", 'n': "\n", '\\': `\`, '"': `"`}
