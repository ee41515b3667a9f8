package json5

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Document is a text with its parsed nodes. Each edit invalidates the nodes from before it.
type Document struct {
	Text string
	*Node
}

// Open parses a text. One that is blank stands for an empty object.
func Open(text string) (d *Document, err error) {
	if blank.FindString(text) == text {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += "{}\n"
	}
	d = &Document{Text: text}
	d.Node, err = Parse(text)
	return d, err
}

// splice replaces a span of the text. Callers splice from back to front, so that offsets stay valid, and then call reparse.
func (d *Document) splice(start, end int, text string) { d.Text = d.Text[:start] + text + d.Text[end:] }

func (d *Document) reparse() (err error) {
	d.Node, err = Parse(d.Text)
	return err
}

// indentAt returns the indentation of the line which holds an offset.
func (d *Document) indentAt(offset int) string {
	line := d.Text[strings.LastIndexByte(d.Text[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// style returns the document's own step of indentation, and its end of line.
func (d *Document) style() (step, newline string) {
	step = cmp.Or(strings.TrimPrefix(regexp.MustCompile(`\n[ \t]+`).FindString(d.Raw), "\n"), "  ")
	if strings.Contains(d.Text, "\r\n") {
		return step, "\r\n"
	}
	return step, "\n"
}

func (d *Document) format(value, indent string) string {
	step, newline := d.style()
	var out bytes.Buffer
	if len(value) < 60 || json.Indent(&out, []byte(value), indent, step) != nil {
		return value
	}
	return strings.ReplaceAll(out.String(), "\n", newline)
}

// Replace puts other text in a node's place, as it is.
func (d *Document) Replace(n *Node, raw string) error {
	d.splice(n.start, n.end, raw)
	return d.reparse()
}

// Update puts a JSON value in a node's place, unless it has that value.
func (d *Document) Update(n *Node, value string) error {
	if n.Canonical() == Canonical(value) {
		return nil
	}
	return d.Replace(n, d.format(value, d.indentAt(n.start)))
}

// Set gives a path a JSON value, and makes the objects on the way.
func (d *Document) Set(path []string, value string) error {
	if n := d.At(path...); n != nil {
		return d.Update(n, value)
	}
	last := len(path) - 1
	switch parent := d.At(path[:last]...); {
	case parent == nil:
		return d.Set(path[:last], "{"+Quote(path[last])+": "+value+"}")
	case !parent.IsObject():
		return fmt.Errorf("%s is no object", strings.Join(path[:last], "."))
	default:
		return d.add(parent, Quote(path[last])+": ", value)
	}
}

// Append adds a JSON value to the array at a path, which it makes if need be.
func (d *Document) Append(path []string, value string) error {
	switch list := d.At(path...); {
	case list == nil:
		return d.Set(path, "["+value+"]")
	case !list.IsArray():
		return fmt.Errorf("%s is no array", strings.Join(path, "."))
	default:
		return d.add(list, "", value)
	}
}

func (d *Document) add(parent *Node, label, value string) error {
	step, newline := d.style()
	at, outer := parent.start+len(strings.TrimRight(parent.Raw[:len(parent.Raw)-1], " \t\r\n")), d.indentAt(parent.start)
	indent, oneLine, last := outer+step, !strings.Contains(parent.Raw, "\n"), len(parent.Items)-1
	if last >= 0 && strings.Contains(d.Text[parent.start:parent.Items[last].from], "\n") {
		indent = d.indentAt(parent.Items[last].from)
	}
	text := newline + indent + label + d.format(value, indent)
	if oneLine && last >= 0 {
		text = " " + label + value
	} else if oneLine {
		text += newline + outer
	}
	if last >= 0 && parent.Items[last].comma > 0 {
		text += ","
	}
	if d.splice(at, at, text); last >= 0 && parent.Items[last].comma == 0 {
		d.splice(parent.Items[last].end, parent.Items[last].end, ",")
	}
	return d.reparse()
}

// Remove takes a node out of the object or array that holds it.
func (d *Document) Remove(parent, n *Node) error {
	i := slices.IndexFunc(parent.Items, func(item Item) bool { return item.Node == n })
	item := parent.Items[i]
	start, end := len(strings.TrimRight(d.Text[:item.from], " \t\r\n")), max(item.end, item.comma+1)
	rest := strings.TrimLeft(d.Text[end:], " \t")
	switch {
	case start == parent.start+1 && strings.TrimSpace(d.Text[end:parent.end-1]) == "":
		end = parent.end - 1
	// The rest of the item's line must not be joined to a comment on the line before.
	case !strings.HasPrefix(rest, "\n") && !strings.HasPrefix(rest, "\r\n") && strings.Contains(d.Text[start:item.from], "\n") &&
		strings.Contains(d.Text[strings.LastIndexByte(d.Text[:start], '\n')+1:start], "//"):
		start = item.from
	}
	if d.splice(start, end, ""); item.comma == 0 && i > 0 {
		d.splice(parent.Items[i-1].comma, parent.Items[i-1].comma+1, "")
	}
	return d.reparse()
}
