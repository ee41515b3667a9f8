package call

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
)

// Field is something on a page, found by its selector, or else by its name as the page labels it.
type Field struct {
	Name      string `json:"name"`
	Selector  string `json:"selector,omitempty"`
	Attribute string `json:"attribute,omitempty"` // This attribute is read instead of the text.
	Value     string `json:"value,omitempty"`     // This is the value to fill in.
}

// ParseField reads NAME[=SELECTOR[@ATTRIBUTE]] or, for filling, LABEL=VALUE or css:SELECTOR=VALUE.
func ParseField(written string, filling bool) (Field, error) {
	if !filling {
		parts := regexp.MustCompile(`(?s)^([^=]*)(?:=(.*?)(?:@([\w:-]+))?)?$`).FindStringSubmatch(written)
		return Field{Name: parts[1], Selector: parts[2], Attribute: parts[3]}, nil
	}
	// A selector has its own equals signs, in brackets.
	parts := regexp.MustCompile(`(?s)^((?:\[[^\]]*\]|[^=])*)=(.*)$`).FindStringSubmatch(written)
	if parts == nil {
		return Field{}, errors.New("write it as LABEL=VALUE")
	}
	field := Field{Name: parts[1], Value: parts[2]}
	if selector, is := strings.CutPrefix(field.Name, "css:"); is {
		field.Name, field.Selector = selector, selector
	}
	return field, nil
}

// Spelled returns the field as ParseField reads it.
func (f Field) Spelled(filling bool) string {
	if filling {
		return cmp.Or(strings.TrimSuffix("css:"+f.Selector, "css:"), f.Name) + "=" + f.Value
	}
	return strings.TrimSuffix(strings.TrimSuffix(f.Name+"="+f.Selector+"@"+f.Attribute, "@"), "=")
}
