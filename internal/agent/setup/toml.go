package setup

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// tomlTable is a change that adds a table. It has no closing marker, since Codex inserts its own tables before a final comment.
type tomlTable struct{ header, body string }

func (t tomlTable) split(text string) (before, own, after string) {
	span := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(t.header) + `.*\n(?:[^\[#\n].*(?:\n|\z))*`).FindStringIndex(text)
	if span == nil {
		return text, "", ""
	}
	return text[:span[0]], text[span[0]:span[1]], text[span[1]:]
}

func checkTOML(text string) error {
	var values map[string]any
	err := toml.Unmarshal([]byte(text), &values)
	if fault, is := errors.AsType[*toml.DecodeError](err); is {
		line, _ := fault.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

func (t tomlTable) apply(text string) (string, error) {
	if err := checkTOML(text); err != nil {
		return text, err
	}
	before, own, after := t.split(text)
	if own == "" {
		before = withRoom(text)
	} else if strings.HasPrefix(own, t.header+"\n"+t.body) {
		return text, nil
	}
	text = before + t.header + "\n" + t.body + after
	if err := checkTOML(text); err != nil {
		return text, fmt.Errorf("it has no place for the table %s: %w", t.header, err)
	}
	return text, nil
}

func (t tomlTable) revert(text, original string) (string, error) {
	before, own, after := t.split(text)
	if _, earlier, _ := t.split(original); own != "" && earlier != "" {
		text = before + earlier + after
	} else if own != "" {
		text = withoutRoom(before, after)
	}
	return text, checkTOML(text)
}
