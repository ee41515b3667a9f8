package agentstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"clawrun/internal/format/json5"
)

// Keys has the patterns of the keys that an agent may change in a settings file. A pattern covers all below its key, a * stands
// for any part of one name, and $WORKSPACE for the workspace's path. One that begins with ! guards its keys again. The last match decides.
type Keys []string

// separator joins the names of a key, which may have dots in them.
const separator = "\x00"

// leaves has the values of a settings file that are not tables, by key.
type leaves map[string]string

// Edit is a change to some keys. An empty value stands for a removal.
type Edit leaves

// String names the first key of the edit.
func (e Edit) String() string {
	return strings.ReplaceAll(slices.Min(slices.Collect(maps.Keys(e))), separator, ".")
}

// Has reports whether the edit makes all the changes of another.
func (e Edit) Has(other Edit) bool {
	for key, value := range other {
		if own, has := e[key]; !has || own != value {
			return false
		}
	}
	return true
}

// split returns the changes between two versions of a file that may be made, and those that must wait.
func (k Keys) split(name, workspace string, before, after []byte) (free, held Edit, err error) {
	old, err := readLeaves(name, before)
	if err != nil {
		return nil, nil, err
	}
	wanted, err := readLeaves(name, after)
	if err != nil {
		return nil, nil, err
	} else if path.Ext(name) == ".json" && !json.Valid(after) && json.Valid(before) {
		return nil, nil, errors.New("invalid JSON") // An agent would ignore the whole file, with its restrictions.
	}
	free, held = Edit{}, Edit{}
	for key := range old.editTo(wanted) {
		if old[key]+wanted[key] == "{}" && (old.hasBelow(key) || wanted.hasBelow(key)) {
			continue // A table that is filled or emptied is judged by its keys.
		}
		own := workspace
		if wanted[key] == `"TRUST_PARENT"` {
			own = "" // With this value, Gemini CLI trusts more than the workspace.
		}
		allowed, excepted := k.match(strings.Split(key, separator), own)
		// Agents spell out the empty defaults of the keys that a pattern with ! names, and of whole sections.
		isSection := old[key] == "" && wanted[key] == "{}" && !strings.Contains(key, separator)
		if allowed || isSection || excepted && slices.Contains([]string{"{}", "[]", "false"}, wanted[key]+old[key]) {
			free[key] = wanted[key]
		} else {
			held[key] = wanted[key]
		}
	}
	return free, held, nil
}

func (l leaves) hasBelow(key string) bool {
	for other := range l {
		if strings.HasPrefix(other, key+separator) {
			return true
		}
	}
	return false
}

func (k Keys) match(names []string, workspace string) (allowed, excepted bool) {
	if slices.Contains(names, "__proto__") {
		return false, false
	}
	for _, pattern := range k {
		pattern, negated := strings.CutPrefix(pattern, "!")
		parts := strings.Split(pattern, ".")
		// A value in place of a table replaces the guarded keys in it.
		if shared := min(len(parts), len(names)); (negated || shared == len(parts)) && slices.EqualFunc(parts[:shared], names[:shared], func(part, name string) bool {
			matched, _ := path.Match(part, strings.ReplaceAll(name, "/", " "))
			return matched || part == "$WORKSPACE" && workspace != "" && name == workspace
		}) {
			allowed, excepted = !negated, negated && len(names) <= len(parts)
		}
	}
	return allowed, excepted
}

func isJSON(name string) bool { return strings.HasPrefix(path.Ext(name), ".json") }

func readLeaves(name string, content []byte) (leaves, error) {
	found, text := leaves{}, strings.TrimPrefix(string(content), "\ufeff")
	var table map[string]any
	switch extension := path.Ext(name); {
	case isJSON(name):
		document, err := json5.Open(text)
		if err != nil {
			return nil, err
		}
		return found, found.addJSON("", document.Node)
	case extension == ".env":
		found.addVariables(text)
		return found, nil
	case extension == ".toml":
		if err := toml.Unmarshal([]byte(text), &table); err != nil {
			return nil, err
		}
	case extension == ".yml", extension == ".yaml":
		if err := yaml.Unmarshal([]byte(text), &table); err != nil || strings.Contains(text, "\n---") {
			return nil, errors.New("invalid YAML, or several documents")
		}
	default:
		return nil, errors.New("not JSON, TOML, YAML or variables")
	}
	return found, found.addTable("", table)
}

var errAmbiguous = errors.New("a key that is repeated or has a null byte")

func (l leaves) addJSON(prefix string, object *json5.Node) error {
	seen := map[string]bool{}
	for _, item := range object.Items {
		if seen[item.Key] || strings.Contains(item.Key, separator) {
			return errAmbiguous
		}
		seen[item.Key] = true
		if !item.IsObject() {
			l[prefix+item.Key] = item.Canonical()
		} else if len(item.Items) == 0 {
			l[prefix+item.Key] = "{}"
		} else if err := l.addJSON(prefix+item.Key+separator, item.Node); err != nil {
			return err
		}
	}
	return nil
}

func (l leaves) addTable(prefix string, table map[string]any) error {
	for key, value := range table {
		if inner, isTable := value.(map[string]any); strings.Contains(key, separator) {
			return errAmbiguous
		} else if !isTable {
			l[prefix+key] = fmt.Sprintf("%#v", value)
		} else if len(inner) == 0 {
			l[prefix+key] = "{}"
		} else if err := l.addTable(prefix+key+separator, inner); err != nil {
			return err
		}
	}
	return nil
}

// addVariables takes only plain lines for variables, since loaders differ about the rest.
func (l leaves) addVariables(text string) {
	plain := regexp.MustCompile(`^(\w+)=([\w.:/+=-]*|"[\w.:/+=-]*")$`)
	for line := range strings.Lines(text) {
		if match := plain.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			l[match[1]] += " " + match[2]
		} else if strings.TrimSpace(line) != "" {
			l["a line that is not a plain variable"] += line
		}
	}
}

// Apply makes an edit in a JSON text, with the values that another version of it has.
func (e Edit) Apply(name string, content, version []byte) ([]byte, error) {
	if !isJSON(name) {
		return nil, errors.New("only JSON can be edited by key")
	}
	document, err := json5.Open(string(content))
	if err != nil {
		return nil, err
	}
	source, err := json5.Open(string(version))
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(e)) {
		names := strings.Split(key, separator)
		switch now := document.At(names...); {
		case now.IsObject() && (e[key] == "{}" || e[key] == "" && len(now.Items) > 0): // The keys in it have changes of their own.
		case e[key] != "":
			err = document.Set(names, source.At(names...).Raw)
		case now != nil:
			err = removeKey(document, source, names)
		}
		if err != nil {
			return nil, err
		}
	}
	return []byte(document.Text), nil
}

// removeKey also removes the tables that become empty, unless the source has them.
func removeKey(document, source *json5.Document, names []string) error {
	above := names[:len(names)-1]
	err := document.Remove(document.At(above...), document.At(names...))
	if err == nil && len(above) > 0 && len(document.At(above...).Items) == 0 && source.At(above...) == nil {
		return removeKey(document, source, above)
	}
	return err
}
