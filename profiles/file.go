package profiles

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const largestFile = 1 << 20

// file is one TOML file, with nothing inherited.
type file struct {
	Profile
	source string
	text   []byte
	lines  map[string]int // This is the line of each key that the file sets, by its dotted name.
	// forms has each of those keys as knownKeys has it, with a * for a name that the user chooses.
	forms map[string]string
	// ruleLines has the line of each key of each network rule, and under "" that of the rule itself.
	ruleLines []map[string]int
	// known says what each key takes that the file may have.
	known map[string]string
}

func readFile(path string, flags int) (*file, error) {
	opened, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|flags, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; a profile is a TOML file", path)
	}
	text, err := io.ReadAll(io.LimitReader(opened, largestFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > largestFile {
		return nil, fmt.Errorf("%s is over 1 MiB, the most that a profile can be; check that it is the right file", path)
	}
	return parse(path, text)
}

func parse(source string, text []byte) (*file, error) { return parseWith(knownKeys(), source, text) }

func parseWith(known map[string]string, source string, text []byte) (*file, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save it as UTF-8", source, err)
	}
	f := &file{source: source, text: text, lines: map[string]int{}, forms: map[string]string{}, known: known}
	if err := f.findKeys(); err != nil {
		return nil, err
	}
	if err := toml.Unmarshal(text, &f.Profile); err != nil {
		return nil, f.explain(err)
	}
	return f, f.normalize()
}

// problem reports a fault at a key or, if it can be found from there on, at one of its values.
func (f *file) problem(key, value, format string, args ...any) error {
	line := f.lines[key]
	if value != "" {
		rest := strings.Split(string(f.text), "\n")[max(0, line-1):]
		line += max(0, slices.IndexFunc(rest, func(text string) bool { return strings.Contains(text, value) }))
	}
	return fmt.Errorf("%s:%d: %s", f.source, line, fmt.Sprintf(format, args...))
}

// amountError is a size or a length of time that cannot be read.
type amountError struct{ written, wanted string }

func (e amountError) Error() string { return fmt.Sprintf("%q is not %s", e.written, e.wanted) }

func (f *file) explain(cause error) error {
	message := strings.TrimPrefix(cause.Error(), "toml: ")
	failure, located := errors.AsType[*toml.DecodeError](cause)
	// The decoder gives no position for a bad amount that is written as a number.
	amount, isAmount := errors.AsType[amountError](cause)
	for _, key := range []string{"limits.memory", "limits.disk", "budget.duration", "policy.reviewer_timeout"} {
		if !located && isAmount && f.sets(key) && strings.Contains(strings.Split(string(f.text), "\n")[f.lines[key]-1], amount.written) {
			return f.problem(key, "", "%s", message)
		}
	}
	if !located {
		return fmt.Errorf("%s: %s; correct that", f.source, message)
	}
	line, _ := failure.Position()
	// go-toml does not export its error for a value of the wrong type, so only the text can tell.
	if key := strings.Join(failure.Key(), "."); strings.Contains(message, "cannot decode") || strings.Contains(message, "cannot store") {
		if f.takes(key) == "" {
			key = ""
			for name, at := range f.lines {
				if at == line && len(name) > len(key) {
					key = name
				}
			}
		}
		if f.takes(key) != "" {
			return fmt.Errorf("%s:%d: %s must be %s", f.source, line, key, f.takes(key))
		}
	}
	if !strings.Contains(message, "; ") {
		message += "; correct the TOML there"
	}
	return fmt.Errorf("%s:%d: %s", f.source, line, message)
}

// findKeys notes where each key is, and refuses unknown ones. The decoder's own
// check would let a key in the wrong case pass.
func (f *file) findKeys() error {
	var parser unstable.Parser
	parser.Reset(f.text)
	var visit func(node *unstable.Node, prefix string) (string, error)
	visit = func(node *unstable.Node, key string) (string, error) {
		for parts := node.Key(); parts.Next(); {
			part, table := string(parts.Node().Data), f.forms[key]
			form := strings.TrimPrefix(table+"."+part, ".")
			if f.known[table+".*"] != "" {
				form = table + ".*"
			}
			key = strings.TrimPrefix(key+"."+part, ".")
			f.forms[key] = form
			f.lines[key] = 1 + bytes.Count(f.text[:parts.Node().Raw.Offset], []byte("\n"))
			if f.takes(key) == "" {
				return "", f.problem(key, "", "unknown key %q; the nearest valid one is %q", key, strings.ReplaceAll(f.nearestKey(form), "*", "NAME"))
			}
		}
		f.noteRule(node.Kind == unstable.ArrayTable, key)
		for _, table := range inlineTables(node) {
			f.noteRule(true, key)
			for members := table.Children(); members.Next(); {
				if _, err := visit(members.Node(), key); err != nil {
					return "", err
				}
			}
		}
		return key, nil
	}
	for table := ""; parser.NextExpression(); {
		var err error
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			_, err = visit(node, table)
		} else {
			table, err = visit(node, "")
		}
		if err != nil {
			return err
		}
	}
	return nil // The decoder reports bad syntax, with its position.
}

// inlineTables returns a key's value if that is a table, or else the tables in its list.
func inlineTables(node *unstable.Node) (tables []*unstable.Node) {
	if node.Kind != unstable.KeyValue {
		return nil
	} else if node.Value().Kind == unstable.InlineTable {
		return []*unstable.Node{node.Value()}
	}
	for items := node.Value().Children(); items.Next(); {
		if items.Node().Kind == unstable.InlineTable {
			tables = append(tables, items.Node())
		}
	}
	return tables
}

func (f *file) takes(key string) string { return f.known[f.forms[key]] }

// knownKeys says what each key takes.
var knownKeys = sync.OnceValue(func() map[string]string { return keysOf(reflect.TypeFor[Profile](), "") })

func keysOf(table reflect.Type, prefix string) map[string]string {
	keys := map[string]string{}
	for field := range table.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name != "-" {
			addKey(keys, prefix+name, field.Type)
		}
	}
	return keys
}

func addKey(keys map[string]string, key string, value reflect.Type) {
	switch kind, table := value.Kind(), "a table, ["+strings.ReplaceAll(key, "*", "NAME")+"]"; {
	case value == reflect.TypeFor[Size]():
		keys[key] = `a size, like "2GiB"`
	case value == reflect.TypeFor[Duration]():
		keys[key] = `a length of time, like "1h"`
	case kind == reflect.Struct:
		keys[key] = table
		maps.Copy(keys, keysOf(value, key+"."))
	case kind == reflect.Map:
		keys[key] = table
		addKey(keys, key+".*", value.Elem())
	case kind == reflect.Slice && value.Elem().Kind() == reflect.Struct:
		keys[key] = "a list of tables, each under [[" + key + "]]"
		maps.Copy(keys, keysOf(value.Elem(), key+"."))
	case value == reflect.TypeFor[[]int]():
		keys[key] = "a list of numbers, like [5432]"
	default:
		keys[key] = map[reflect.Kind]string{
			reflect.Slice: `a list of strings, like ["a", "b"]`, reflect.String: "a string in quotes",
			reflect.Int: "a whole number", reflect.Bool: "true or false",
		}[kind]
	}
}

// nearestKey also finds a key that is right but in the wrong table.
func (f *file) nearestKey(wrong string) string {
	lastPart := func(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
	wrong = strings.ToLower(wrong)
	distance := func(key string) int {
		return min(2*levenshtein.ComputeDistance(wrong, key), 2*levenshtein.ComputeDistance(lastPart(wrong), lastPart(key))+3)
	}
	return slices.MinFunc(slices.Sorted(maps.Keys(f.known)), func(a, b string) int { return distance(a) - distance(b) })
}
