package setup

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"clawrun/internal/format/json5"
)

// yamlItem is an element of a list at the top of a file, whose key may have had a single value.
type yamlItem struct{ key, value string }

// find returns the key and its value, or nils.
func (y yamlItem) find(text string) (name, list *yaml.Node, err error) {
	// With other line ends or encodings, the YAML parser's positions would not match the text.
	if !utf8.ValidString(text) || strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\u0085\u2028\u2029") {
		return nil, nil, errors.New("it is not UTF-8 with LF or CRLF line ends")
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, nil, err
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode || top.Style == yaml.FlowStyle {
		return nil, nil, errors.New("it is not one key to a line")
	}
	for pair := range slices.Chunk(top.Content, 2) {
		if pair[0].Value == y.key {
			name, list = pair[0], pair[1]
		}
	}
	return name, list, nil
}

func (y yamlItem) isIn(list *yaml.Node) bool {
	return list != nil && slices.ContainsFunc(append([]*yaml.Node{list}, list.Content...), func(item *yaml.Node) bool { return item.Value == y.value })
}

func (y yamlItem) apply(text string) (string, error) {
	name, list, err := y.find(text)
	if err != nil || y.isIn(list) {
		return text, err
	}
	lines, own := strings.SplitAfter(text, "\n"), json5.Quote(y.value)
	if text != "" && !strings.HasSuffix(text, "\n") {
		lines[len(lines)-1] += "\n"
	}
	switch {
	case name == nil:
		lines = append(lines, y.key+":\n  - "+own+"\n")
	case list.Tag == "!!null":
		lines = slices.Insert(lines, name.Line, "  - "+own+"\n")
	case list.Kind == yaml.SequenceNode && list.Style != yaml.FlowStyle:
		lines = slices.Insert(lines, list.Line-1, strings.Repeat(" ", list.Column-1)+"- "+own+"\n")
	case list.Kind == yaml.SequenceNode:
		lines[list.Line-1] = strings.Replace(lines[list.Line-1], "[", "["+own+", ", 1)
	default:
		lines[list.Line-1] = lines[list.Line-1][:list.Column-1] + strings.TrimRight("["+own+", "+json5.Quote(list.Value)+"] "+list.LineComment, " ") + "\n"
	}
	if _, list, err = y.find(strings.Join(lines, "")); err != nil || !y.isIn(list) {
		return text, fmt.Errorf("%s is written in a way that clawrun cannot add to; make it a plain list", y.key)
	}
	return strings.Join(lines, ""), nil
}

func (y yamlItem) revert(text, original string) (string, error) {
	own := regexp.QuoteMeta(json5.Quote(y.value))
	text = regexp.MustCompile(`(?m)^ *- `+own+`\n|`+own+`, `).ReplaceAllString(text, "")
	name, list, err := y.find(text)
	if earlier, _, _ := y.find(original); name != nil && list.Tag == "!!null" && earlier == nil {
		text = strings.Join(slices.Delete(strings.SplitAfter(text, "\n"), name.Line-1, name.Line), "")
	}
	return text, err
}
