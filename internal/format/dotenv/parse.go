// Package dotenv reads .env files, shows them with placeholders for their secrets, and puts the secrets back into an edited copy.
package dotenv

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// Largest is the size of the largest file that is read.
const Largest = 256 << 10

// Variable is one assignment. Its value has no quotes, and its references are not expanded.
type Variable struct{ Name, Value string }

var patterns = sync.OnceValue(func() (p struct{ assignment, comment, reference, onlyReference, url, login, setting, word *regexp.Regexp }) {
	p.assignment = regexp.MustCompile(`^[\s\x{feff}]*(#[#\s]*)?(?:export\s+)?["']?([\pL\pN_.-]+)["']?[ \t]*(?:=|:[ \t])[ \t]*`)
	p.comment = regexp.MustCompile(`[ \t]#`)
	p.reference = regexp.MustCompile(`\$\{\w+\}|\$\w+`)
	p.onlyReference = regexp.MustCompile(`^(?:(?:Bearer|Basic|[Tt]oken) )?(?:\$\{\w+\})+$`)
	p.url = regexp.MustCompile(`^[\w+.:-]+://`)
	p.login = regexp.MustCompile(`://[^\s/:]*:([^\s/]+)@|https?://([^\s/:@]+):?@`)
	p.setting = regexp.MustCompile(`([\w.-]+)["']?(?:=|": *)(?:"([^"\r\n]+)"|'([^'\r\n]+)'|([^\s"'&;?]+))`)
	p.word = regexp.MustCompile("[^\\s\"'`]+")
	return p
})

// span is a part of a file's text.
type span struct{ start, end int }

func (s span) of(text string) string { return text[s.start:s.end] }

// line is a line of a file, or several if a value goes on over them. It has no name unless it is an assignment.
type line struct {
	span
	name      string
	value     span // The value excludes its quotes.
	quote     string
	commented bool
}

// Parse returns a file's assignments in order, so the last of a name is the one that counts.
func Parse(content []byte) []Variable {
	if !isReadable(content) {
		return nil
	}
	text := string(content)
	return variables(text, split(text, span{0, len(text)}, true))
}

func isReadable(content []byte) bool {
	return len(content) <= Largest && bytes.IndexByte(content, 0) < 0
}

var unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, "\r\n", "\n")

func variables(text string, lines []line) (all []Variable) {
	for _, l := range lines {
		if l.name == "" || l.commented {
			continue
		}
		value := l.value.of(text)
		if l.quote == `"` {
			value = unescape.Replace(value)
		}
		all = append(all, Variable{l.name, value})
	}
	return all
}

// split reads a part of the text. Values go on over several lines only if multiline is set.
func split(text string, part span, multiline bool) (lines []line) {
	text = text[:part.end]
	unclosed := map[string]bool{} // Remembering these keeps the time linear.
	for at := part.start; at < len(text); {
		l := line{span: span{at, endOfLine(text, at)}}
		if match := patterns().assignment.FindStringSubmatch(l.of(text)); match != nil {
			l.name, l.commented, l.value.start = match[2], match[1] != "", at+len(match[0])
			limit := l.end
			if multiline && l.commented {
				limit = endOfComment(text, l.end)
			} else if multiline {
				limit = len(text)
			}
			l.readValue(text[:limit], unclosed)
		}
		lines, at = append(lines, l), l.end+1
	}
	return lines
}

func endOfLine(text string, from int) int {
	if length := strings.IndexAny(text[from:], "\r\n"); length >= 0 {
		return from + length
	}
	return len(text)
}

// endOfComment returns where the comment lines that follow a line's end stop.
func endOfComment(text string, end int) int {
	const mostLines = 100
	for range mostLines {
		rest := strings.TrimLeft(text[end:], "\r\n \t")
		if !strings.HasPrefix(rest, "#") {
			break
		}
		end = endOfLine(text, len(text)-len(rest))
	}
	return end
}

func (l *line) readValue(text string, unclosed map[string]bool) {
	start := l.value.start
	rest := text[start:l.end]
	if rest != "" && strings.ContainsAny(rest[:1], "\"'`") {
		quote := rest[:1]
		if unclosed[quote] {
			text = text[:l.end]
		}
		end := closingQuote(text, start, l.end)
		if end >= 0 && end < len(text) {
			l.quote, l.value, l.end = quote, span{start + 1, end}, endOfLine(text, end)
			return
		}
		unclosed[quote] = unclosed[quote] || end == len(text) && !l.commented
	}
	const begin, finish = "-----BEGIN ", "-----END "
	if strings.HasPrefix(rest, begin) && !unclosed[begin] {
		length := strings.Index(text[start:], finish)
		if unclosed[begin] = length < 0 && !l.commented; length >= 0 {
			l.end = endOfLine(text, start+length)
			rest = text[start:l.end]
		}
	}
	// The search starts a byte early, since a value may be empty and have a comment.
	if comment := patterns().comment.FindStringIndex(text[start-1 : l.end]); comment != nil {
		rest = rest[:max(0, comment[0]-1)]
	}
	l.value.end = start + len(strings.TrimRight(rest, " \t"))
}

// closingQuote finds the partner of the quote at open, which only a comment may follow. It returns
// the text's length if there is none, and -1 if the first line has more after its quotes.
func closingQuote(text string, open, firstEnd int) int {
	for i := open + 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && (text[open] == '"' || i+1 < len(text) && !endsValue(text[min(i+2, len(text)):])):
			i++
		case text[i] != text[open]:
		case endsValue(text[i+1:]):
			return i
		case i < firstEnd:
			return -1
		}
	}
	return len(text)
}

func endsValue(rest string) bool {
	rest = strings.TrimLeft(rest, " \t")
	return rest == "" || strings.ContainsAny(rest[:1], "#\r\n")
}

// Lookup returns the value that counts for a name, or "".
func Lookup(all []Variable, name string) (value string) {
	for _, variable := range all {
		if variable.Name == name {
			value = variable.Value
		}
	}
	return value
}
