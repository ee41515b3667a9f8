// Package json5 edits JSON, JSON with comments and JSON5 in place, so that all
// that an edit does not touch keeps its every byte.
package json5

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Node is a value, and where it lies in the text.
type Node struct {
	Raw        string
	start, end int
	Items      []Item // Items are the members of an object, or the elements of an array.
}

// Item is a member of an object, or an element of an array.
type Item struct {
	Key string
	*Node
	from  int // from is the offset of its key, or else of its value.
	comma int // comma is the offset of the comma after it, or 0.
}

const quoted = `"(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\(?s:.))*'`

var (
	blank  = regexp.MustCompile(`^(?:[\s\x{feff}\x{a0}]+|//.*|/\*(?s:.*?)\*/)*`)
	key    = regexp.MustCompile(`^(?:` + quoted + `|[\pL_$][\pL\pN_$]*)`)
	scalar = regexp.MustCompile(`^(?:` + quoted + `|true|false|null|[+-]?(?:Infinity|NaN|0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?))`)
)

type parser struct {
	text string
	at   int
}

// Parse reads a document, which must be an object.
func Parse(text string) (*Node, error) {
	p := &parser{text: text}
	root, err := p.value(0)
	if p.take(blank); err == nil && p.at < len(text) {
		err = p.expected("the end")
	} else if p.at = 0; err == nil && !root.IsObject() {
		err = p.expected("an object")
	}
	if err != nil {
		return nil, err
	}
	return root, nil
}

func (p *parser) expected(what string) error {
	return fmt.Errorf("line %d: %s was expected", 1+strings.Count(p.text[:p.at], "\n"), what)
}

func (p *parser) take(pattern *regexp.Regexp) string {
	found := pattern.FindString(p.text[p.at:])
	p.at += len(found)
	return found
}

func (p *parser) takes(sign byte) bool {
	if p.take(blank); p.at == len(p.text) || p.text[p.at] != sign {
		return false
	}
	p.at++
	return true
}

func (p *parser) value(depth int) (n *Node, err error) {
	const deepest = 200
	p.take(blank)
	n = &Node{start: p.at}
	switch {
	case depth > deepest:
		err = p.expected("less nesting")
	case p.takes('{'):
		n.Items, err = p.items('}', depth)
	case p.takes('['):
		n.Items, err = p.items(']', depth)
	case p.take(scalar) == "":
		err = p.expected("a value")
	}
	n.end, n.Raw = p.at, p.text[n.start:p.at]
	return n, err
}

func (p *parser) items(closing byte, depth int) (items []Item, err error) {
	for !p.takes(closing) {
		if len(items) > 0 && items[len(items)-1].comma == 0 {
			return nil, p.expected("a comma or " + string(closing))
		}
		item := Item{from: p.at}
		if closing == '}' {
			name := p.take(key)
			if item.Key = unquote(name); name == "" || !p.takes(':') {
				return nil, p.expected("a key and a colon")
			}
		}
		if item.Node, err = p.value(depth + 1); err != nil {
			return nil, err
		}
		if p.takes(',') {
			item.comma = p.at - 1
		}
		items = append(items, item)
	}
	return items, nil
}

// unquote leaves a bare word, and an escape that JSON lacks, as they are.
func unquote(raw string) (text string) {
	if strings.HasPrefix(raw, "'") {
		raw = `"` + strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`).Replace(raw[1:len(raw)-1]) + `"`
	}
	if json.Unmarshal([]byte(raw), &text) != nil {
		return strings.Trim(raw, `"`)
	}
	return text
}

// Quote returns a string as JSON.
func Quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Encoding a string cannot fail.
	return strings.TrimSpace(out.String())
}

// IsObject reports whether there is a node, and it is an object.
func (n *Node) IsObject() bool { return n != nil && n.Raw[0] == '{' }

// IsArray reports whether there is a node, and it is an array.
func (n *Node) IsArray() bool { return n != nil && n.Raw[0] == '[' }

// Text returns a string's text, and "" for anything else.
func (n *Node) Text() string {
	if n == nil || n.Raw[0] != '"' && n.Raw[0] != '\'' {
		return ""
	}
	return unquote(n.Raw)
}

// index returns the position of a key among an object's items, or -1. If the key is repeated, the last one counts.
func (n *Node) index(name string) int {
	for i := 0; n.IsObject() && i < len(n.Items); i++ {
		if last := len(n.Items) - 1 - i; n.Items[last].Key == name {
			return last
		}
	}
	return -1
}

// At returns the node at a path of keys, or nil.
func (n *Node) At(path ...string) *Node {
	for _, name := range path {
		i := n.index(name)
		if i < 0 {
			return nil
		}
		n = n.Items[i].Node
	}
	return n
}

// Canonical returns a form that is the same however the value is written, or "" for nil.
func (n *Node) Canonical() string {
	if n == nil {
		return ""
	}
	var parts []string
	for _, item := range n.Items {
		if parts = append(parts, item.Canonical()); n.IsObject() {
			parts[len(parts)-1] = Quote(item.Key) + ":" + parts[len(parts)-1]
		}
	}
	switch n.Raw[0] {
	case '{':
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case '[':
		return "[" + strings.Join(parts, ",") + "]"
	case '"', '\'':
		return Quote(n.Text())
	default:
		return n.Raw
	}
}

// Canonical is Node.Canonical for a value's text, which must parse.
func Canonical(value string) string {
	n, _ := (&parser{text: value}).value(0)
	return n.Canonical()
}
