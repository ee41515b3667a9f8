package console

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// object is a JavaScript value, as the browser described it when it was logged.
type object struct {
	Type, Subtype, Description string
	Value                      json.RawMessage
	Preview                    *preview
}

// preview has an object's first few properties or entries.
type preview struct {
	Type, Subtype, Description string
	Overflow                   bool
	Properties                 []property
	Entries                    []struct{ Key, Value *preview }
}

type property struct {
	Name, Type, Value string
	ValuePreview      *preview
}

var specifier = regexp.MustCompile(`%[sdifoOc%]`)

// format joins the arguments of a console call. The browser has already converted those for %d, %i, %f and %s.
func format(args []object) string {
	var words []string
	if len(args) > 1 && args[0].Type == "string" {
		pattern := keep(args[0].text())
		args = args[1:]
		words = append(words, specifier.ReplaceAllStringFunc(pattern, func(found string) string {
			if found == "%%" {
				return "%"
			} else if len(args) == 0 {
				return found
			}
			next := args[0]
			if args = args[1:]; found == "%c" {
				return ""
			}
			return next.text()
		}))
	}
	for _, arg := range args {
		words = append(words, arg.text())
	}
	return strings.Join(words, " ")
}

func (o object) text() string {
	switch {
	case o.Type == "string":
		return decode[string](o.Value)
	case o.Subtype == "error":
		return shortStack(o.Description)
	case o.Preview != nil:
		return o.Preview.text()
	default:
		return cmp.Or(o.Description, string(o.Value), o.Type)
	}
}

// shortStack keeps an error's message and its innermost frames.
func shortStack(described string) string {
	const frame, most = "\n    at ", 4
	parts := strings.SplitN(described, frame, most+2)
	return strings.Join(parts[:min(len(parts), most+1)], frame)
}

func (p *preview) text() string {
	switch {
	case p == nil:
		return ""
	case p.Type == "string":
		return strconv.Quote(p.Description)
	case p.Type != "object", p.Subtype == "null", p.Subtype == "node", p.Subtype == "date", p.Subtype == "regexp", p.Subtype == "error":
		return p.Description
	}
	list := p.Subtype == "array" || p.Subtype == "typedarray"
	var parts []string
	for _, entry := range p.Entries {
		parts = append(parts, strings.TrimPrefix(entry.Key.text()+" => "+entry.Value.text(), " => "))
	}
	for _, one := range p.Properties {
		if _, err := strconv.Atoi(one.Name); list && err == nil {
			parts = append(parts, one.text())
		} else if len(p.Entries) == 0 && p.Subtype != "typedarray" {
			parts = append(parts, one.Name+": "+one.text())
		}
	}
	if p.Overflow {
		parts = append(parts, "…")
	}
	if list {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return strings.TrimPrefix(p.Description+" {", "Object ") + strings.Join(parts, ", ") + "}"
}

func (p property) text() string {
	switch {
	case p.ValuePreview != nil:
		return p.ValuePreview.text()
	case p.Type == "string":
		return strconv.Quote(p.Value)
	case p.Type == "object" && p.Value == "Object":
		return "{…}"
	default:
		return cmp.Or(p.Value, p.Type)
	}
}
